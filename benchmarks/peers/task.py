"""A fitting problem, and the files in which it reaches a peer's process."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

BY_ROWS = "C order"  # in a setting's name, asks for the array in that order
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

    @property
    def tall(self) -> bool:
        return self.x.shape[0] > self.x.shape[1]

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        held_out = [self.folds == fold for fold in np.unique(self.folds)]
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]

    def save(self, folder: Path) -> None:
        """Plain doubles, column by column, which R reads too."""
        if sp.issparse(self.x):
            sp.save_npz(folder / "x.npz", sp.csc_matrix(self.x), compressed=False)
        else:
            np.ascontiguousarray(self.x.T).tofile(folder / "x")
        for name in ("y", "folds", "alphas"):
            getattr(self, name).astype(float).tofile(folder / name)
        (folder / "task.json").write_text(
            json.dumps({"kind": self.kind, "l1_ratio": self.l1_ratio})
        )

    @classmethod
    def load(cls, folder: Path) -> "Task":
        y, folds, alphas = (np.fromfile(folder / name) for name in ("y", "folds", "alphas"))
        if (folder / "x.npz").exists():
            x = sp.load_npz(folder / "x.npz")
        else:
            x = np.fromfile(folder / "x").reshape(-1, len(y)).T
        scalars = json.loads((folder / "task.json").read_text())
        return cls(x=x, y=y, folds=folds, alphas=alphas, **scalars)
