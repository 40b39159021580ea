"""Grids of alphas, and how an automatic one widens."""

from collections.abc import Iterable

import numpy as np

from solvers.arrays import Floats
from solvers.quadratic.alpha_range import LARGEST, SMALLEST

WORTH_WIDENING = 1e-4  # the relative fall in error, over the last stretch of the grid
MAX_WIDENINGS = 6


def grid(high: float, low: float, count: int) -> Floats:
    if count == 1 or high == low:
        return np.array([low])
    low = max(low, np.nextafter(0, 1))
    alphas = np.exp(np.linspace(np.log(high), np.log(low), count))
    alphas[0], alphas[-1] = high, low
    return alphas


def grid_through(
    automatic: tuple[float, float],
    count: int,
    through: float | None,
    low: float | None,
    high: float | None,
) -> Floats:
    """A grid from `high` to `low`. An end that is not given is automatic, and reaches `through`."""
    top, bottom = automatic
    first = high or max(top, through or 0.0, 10 * (low or 0.0))
    last = low or min(bottom, through or np.inf, first * bottom / top if first < top else np.inf)
    alphas = grid(first, last, count)
    if through is not None and (high or np.inf) >= through >= (low or 0.0):
        # It takes the place of its nearest neighbour, so that the count holds.
        alphas[np.abs(np.log(alphas / through)).argmin() if through else -1] = through
    return alphas


def descending(alphas: Iterable[float]) -> Floats:
    """Each alpha once, in the order of a path."""
    return np.array(sorted(set(alphas), reverse=True), float)


def widening(alphas: Floats, errors: Floats, upward: bool) -> Floats:
    """More alphas at the same spacing, if the best is on an edge and the error still falls."""
    best = int(np.argmin(errors))
    if len(alphas) < 2 or best not in ((0, len(alphas) - 1) if upward else (len(alphas) - 1,)):
        return alphas[:0]
    step = np.log(alphas[0]) - np.log(alphas[1])
    # A factor of two is stretch enough to show a trend, and a decade enough to follow it.
    stretch, decade = (
        int(min(np.ceil(np.log(factor) / step), len(alphas) - 1)) for factor in (2, 10)
    )
    inner = errors[stretch] if best == 0 else errors[-1 - stretch]
    if not inner - errors[best] > WORTH_WIDENING * inner:
        return alphas[:0]
    offsets = np.arange(decade, 0, -1) if best == 0 else -np.arange(1, decade + 1)
    with np.errstate(over="ignore"):
        more = alphas[best] * np.exp(step * offsets)
    return more[(more > SMALLEST) & (more < LARGEST)]
