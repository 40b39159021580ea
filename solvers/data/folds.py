"""Which rows validate each fold of a cross-validation, and which train it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from solvers.arrays import Indices, Mask
from solvers.data.rows import Rows


@dataclass(frozen=True)
class Folds:
    """Row i is validated in fold `labels[i]`, counted from 0, and trains all the others.

    With `forward`, the labels are `count + 1` spans of time: fold k trains on the spans up to k
    and is validated on span k + 1.
    """

    labels: Indices
    count: int
    forward: bool = False
    # For terms that moments cannot impute, such as powers: for each fold, all the rows as they
    # are encoded with what its training rows taught.
    encoded: Sequence[Rows] = ()

    @property
    def groups(self) -> int:
        return self.count + self.forward

    def validating(self, fold: int) -> int:
        return fold + self.forward

    def training(self, fold: int) -> list[int]:
        if self.forward:
            return list(range(fold + 1))
        return [group for group in range(self.count) if group != fold]

    def count_to_hold(self, rows: float) -> int:
        """Counts the folds that it takes, in turn, to validate this many rows, or else all."""
        if rows >= len(self.labels):
            return self.count
        sizes = np.bincount(self.labels, minlength=self.groups)[self.validating(0) :]
        return min(self.count, 1 + int(np.count_nonzero(sizes.cumsum() < rows)))

    def split(self, fold: int) -> tuple[Mask, Mask]:
        """Marks the rows that train the fold, and those that validate it."""
        return np.isin(self.labels, self.training(fold)), self.labels == self.validating(fold)


Validation = Folds | Literal["loo"] | None
