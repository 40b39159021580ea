"""A fitting problem, and the files in which it reaches a peer's process."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

BY_ROWS = "C order"  # in a setting's name, asks for the array in that order
CLASSES, POWER, DELTA, GROUP_SIZE = 10, 1.5, 0.5, 10
Answer = tuple[np.ndarray, float]  # the coefficients, and the alpha at which they hold
Settings = dict[str, Callable[["Task"], Answer]]  # ways to call a library, the likely best first


@dataclass(frozen=True)
class Task:
    kind: str  # a model type, as in a spec
    x: Any
    y: np.ndarray
    folds: np.ndarray  # the fold in which each row is held out
    alphas: np.ndarray
    l1_ratio: float
    family: str | None = None  # None is least squares, on a centred target
    event: np.ndarray | None = None  # Cox
    tol: float | None = None  # in place of a library's default

    @property
    def outputs(self) -> int:
        return CLASSES if self.family == "multinomial" else 1

    @property
    def groups(self) -> np.ndarray:
        return np.arange(self.x.shape[1]) // GROUP_SIZE

    @property
    def tall(self) -> bool:
        return self.x.shape[0] > self.x.shape[1]

    def take(self, rows: np.ndarray) -> "Task":
        x = self.x[rows] if sp.issparse(self.x) else self.x.T.take(rows, axis=1).T
        event = None if self.event is None else self.event[rows]
        return replace(self, x=x, y=self.y[rows], folds=self.folds[rows], event=event)

    def corner(self) -> "Task":
        """A small piece, on which a library warms up."""
        rows = np.arange(min(len(self.y), 400 if self.family else 100))
        piece = replace(self, x=self.x[:, :10]).take(rows)
        return replace(piece, folds=rows % 5, alphas=self.alphas[: 5 if self.family else None])

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        held_out = [self.folds == fold for fold in np.unique(self.folds)]
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]

    def save(self, folder: Path) -> None:
        """Plain doubles, column by column, which R reads too."""
        if sp.issparse(self.x):
            sp.save_npz(folder / "x.npz", columns := sp.csc_matrix(self.x), compressed=False)
            for name in ("data", "indices", "indptr"):
                getattr(columns, name).astype(float).tofile(folder / name)
        else:
            np.ascontiguousarray(self.x.T).tofile(folder / "x")
        for name in ("y", "folds", "alphas", *["event"] * (self.event is not None)):
            getattr(self, name).astype(float).tofile(folder / name)
        scalars = {name: getattr(self, name) for name in ("kind", "l1_ratio", "family", "tol")}
        (folder / "task.json").write_text(json.dumps(scalars))

    @classmethod
    def load(cls, folder: Path) -> "Task":
        y, folds, alphas = (np.fromfile(folder / name) for name in ("y", "folds", "alphas"))
        if (folder / "x.npz").exists():
            x = sp.load_npz(folder / "x.npz")
        else:
            x = np.fromfile(folder / "x").reshape(-1, len(y)).T
        scalars = json.loads((folder / "task.json").read_text())
        event = np.fromfile(folder / "event") if (folder / "event").exists() else None
        return cls(x=x, y=y, event=event, folds=folds, alphas=alphas, **scalars)
