"""Means, deviations and correlations of `[terms, outputs]`, in a form that merges exactly."""

from dataclasses import dataclass, field, replace

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.moments import pool


@dataclass(frozen=True)
class Moments:
    """These are the weighted moments of some rows.

    A column's mean is `origin + mean`. The origin is a value from the data, so a mean near 1.7e9
    keeps the digits of its spread, and a constant column has a deviation of exactly 0.

    A missing value counts as the origin. Each column in `gaps` has an indicator of its missing
    values, after the outputs, from which the moments under any other fill follow.

    `correlation` has a column for every column, and a row for each of the last few: all of them,
    or for wide data the outputs alone.
    """

    weight: float
    origin: Floats
    mean: Floats
    deviation: Floats
    correlation: Floats
    gaps: Indices = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def width(self) -> int:
        """Gives the number of terms and outputs."""
        return len(self.mean) - len(self.gaps)

    @property
    def present(self) -> Floats:
        """Gives the share of the weight that has a value, for each column in `gaps`."""
        return 1.0 - self.origin[self.width :] - self.mean[self.width :]


def merge(a: Moments, b: Moments) -> Moments:
    """Moments of the rows of `a` and `b` together."""
    if a.weight < b.weight:
        a, b = b, a  # The heavier side's origin lies nearer the joint mean.
    if len(a.gaps) or len(b.gaps):
        a, b = _with_common_origin(a, b)
    weight = a.weight + b.weight
    shares = (a.weight / weight, b.weight / weight)
    correlation = np.empty_like(a.correlation)
    mean, deviation = pool(
        shares,
        (a.origin, a.mean, a.deviation, a.correlation),
        (b.origin, b.mean, b.deviation, b.correlation),
        correlation,
    )
    return Moments(weight, a.origin, mean, deviation, correlation, a.gaps)


def imputed(moments: Moments, fill: Moments | None = None) -> Moments:
    """Moments with the means of `fill`, or else their own, in place of missing values."""
    gaps, width = moments.gaps, moments.width
    if not len(gaps):
        return moments
    if fill is None:
        present = moments.present
        shift = np.divide(moments.mean[gaps], present, np.zeros(len(gaps)), where=present > 0)
    else:
        shift = (fill.origin[gaps] - moments.origin[gaps]) + fill.mean[gaps]
    filled = _refilled(moments, shift)
    vectors = (filled.origin[:width], filled.mean[:width], filled.deviation[:width])
    return Moments(filled.weight, *vectors, filled.correlation[:width, :width].copy())


def widened(moments: Moments, places: Indices, terms: int) -> Moments:
    """Moves the terms to `places` among `terms` of them. The others are zero in every row."""
    size = len(moments.mean) - len(places) + terms
    kept = np.concatenate([places, np.arange(terms, size)])
    return _spread_out(moments, kept, size, places[moments.gaps])


def _refilled(moments: Moments, shift: Floats) -> Moments:
    """Add `shift` to the missing values: each column gains that multiple of its indicator."""
    gaps, marks = moments.gaps, slice(moments.width, None)
    mean, deviation = moments.mean.copy(), moments.deviation.copy()
    mean[gaps] += shift * (1.0 - moments.present)
    present, added = deviation[gaps], shift * deviation[marks]
    unit = np.maximum(np.hypot(present, added), np.finfo(float).tiny)
    present, added = present / unit, added / unit
    overlap = np.diagonal(moments.correlation[gaps, marks])
    length = np.sqrt(np.maximum(present**2 + added**2 + 2 * present * added * overlap, 0.0))
    deviation[gaps] = unit * length
    present, added = (part / np.where(length > 0, length, np.inf) for part in (present, added))
    correlation = moments.correlation.copy()
    for view in (correlation, correlation.T):
        view[gaps] = present[:, None] * view[gaps] + added[:, None] * view[marks]
    return replace(moments, mean=mean, deviation=deviation, correlation=correlation)


def _with_common_origin(a: Moments, b: Moments) -> tuple[Moments, Moments]:
    gaps = np.union1d(a.gaps, b.gaps)
    a, b = _with_gaps(a, gaps), _with_gaps(b, gaps)
    # A side with no value in a column has no origin from the data to offer.
    origin = np.where(a.weight * a.present >= b.weight * b.present, a.origin[gaps], b.origin[gaps])
    return _with_origin(a, origin), _with_origin(b, origin)


def _with_origin(moments: Moments, origin: Floats) -> Moments:
    gaps = moments.gaps
    shift = origin - moments.origin[gaps]
    mean, moved = moments.mean.copy(), moments.origin.copy()
    mean[gaps] -= shift * moments.present
    moved[gaps] = origin
    return replace(_refilled(moments, shift), origin=moved, mean=mean)


def _with_gaps(moments: Moments, gaps: Indices) -> Moments:
    """Adds an indicator that is all zero for each further column in `gaps`."""
    if len(gaps) == len(moments.gaps):
        return moments
    width = moments.width
    kept = np.concatenate([np.arange(width), width + np.searchsorted(gaps, moments.gaps)])
    return _spread_out(moments, kept, width + len(gaps), gaps)


def _spread_out(moments: Moments, kept: Indices, size: int, gaps: Indices) -> Moments:
    vectors, correlation = np.zeros((3, size)), np.zeros((size, size))
    vectors[:, kept] = moments.origin, moments.mean, moments.deviation
    correlation[np.ix_(kept, kept)] = moments.correlation
    return Moments(moments.weight, vectors[0], vectors[1], vectors[2], correlation, gaps)
