"""The sums that drift is judged from. Those of two sets of rows add up to those of both."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from service.drift.bins import SLOTS
from solvers import Floats


@dataclass(frozen=True, eq=False)
class Counts:
    """A sampled row has the weight of the rows that it stands for. Any other has the weight 1."""

    weight: float
    squared_weight: float
    histograms: Floats  # (columns, slots)
    contributions: Floats  # (outputs, names)

    @property
    def effective_rows(self) -> float:
        """This is the number of equally weighted rows that would be as informative (Kish, 1965)."""
        return self.weight**2 / self.squared_weight if self.weight else 0.0

    def __add__(self, other: "Counts") -> "Counts":
        with np.errstate(all="ignore"):
            pairs = zip(vars(self).values(), vars(other).values(), strict=True)
            return Counts(*(mine + theirs for mine, theirs in pairs))

    def to_bytes(self) -> bytes:
        head = [len(self.histograms), len(self.contributions), self.weight, self.squared_weight]
        values = np.concatenate([head, self.histograms.ravel(), self.contributions.ravel()])
        return zlib.compress(values.astype("<f8").tobytes(), 1)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        values = np.frombuffer(zlib.decompress(stored), "<f8")
        columns, outputs, weight, squared_weight = values[:4].tolist()
        histograms, sums = np.split(values[4:], [int(columns) * SLOTS])
        return cls(
            weight, squared_weight, histograms.reshape(-1, SLOTS), sums.reshape(int(outputs), -1)
        )
