"""The bases of an additive model, each of which places a row on one term or between two."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.additive import locate
from solvers.kernels.jit import frozen

FENCE = 3.0  # in widths of the range that holds all but the few most extreme values
EVEN_SHARE = 0.25  # how far knots lean from quantiles towards even spacing, to cover long tails


@dataclass(frozen=True, eq=False)
class Hats:
    """A piecewise-linear curve, whose coefficients are its values at the knots."""

    feature: int
    knots: Floats
    extend: bool = False  # beyond the ends it carries on, where otherwise it is flat

    def __len__(self) -> int:
        return len(self.knots)

    def positions(self, values: Floats) -> Floats:
        """Each row's place, counted in knots; NaN where it has no term."""
        return locate(frozen(values), frozen(self.knots), self.extend)


@dataclass(frozen=True, eq=False)
class Levels:
    """One indicator for each of some codes."""

    feature: int
    codes: Indices  # ascending

    def __len__(self) -> int:
        return len(self.codes)

    def positions(self, values: Floats) -> Floats:
        places = np.full(self.codes[-1] + 2, np.nan)
        places[self.codes] = np.arange(len(self))
        return places[np.fmin(values, len(places) - 1).astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Missing:
    """The indicator of a missing number."""

    feature: int

    def __len__(self) -> int:
        return 1

    def positions(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), 0.0, np.nan)


Basis = Hats | Levels | Missing


def without_wild(ordered: Floats) -> Floats:
    """Sorted values, less any that lie far beyond all but a few others, as a mistyped one does."""
    if not len(ordered):
        return ordered
    few = min(2 + len(ordered) // 500, (len(ordered) - 1) // 4)
    low, high = ordered[few], ordered[-1 - few]
    reach = FENCE * (high - low) or np.inf
    return ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]


class Quantiles:
    """The distinct values of a column, without its wild ones, from which knots are taken."""

    def __init__(self, values: Floats) -> None:
        ordered = without_wild(np.sort(values[~np.isnan(values)]))
        starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
        self.values = ordered[starts]
        self._counts = np.diff(starts, append=len(ordered))

    def clip(self, values: Floats) -> Floats:
        return values.clip(self.values[0], self.values[-1]) if len(self.values) else values

    def knots(self, count: int) -> Floats:
        values = self.values
        if len(values) <= count:
            return values
        # A common value, such as 0, would otherwise use up the knots.
        counts = np.minimum(self._counts, self._counts.sum() / count)
        ranks = counts.cumsum() - counts / 2
        places = (1 - EVEN_SHARE) * _unit(ranks) + EVEN_SHARE * _unit(values)
        nearest = np.interp(np.arange(count) / (count - 1), places, np.arange(len(values)))
        return values[np.unique(nearest.round().astype(np.intp))]


def _unit(ascending: Floats) -> Floats:
    return (ascending - ascending[0]) / (ascending[-1] - ascending[0])
