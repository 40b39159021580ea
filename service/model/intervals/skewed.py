"""Finds intervals for a family whose target does not lie evenly about its prediction."""

import numpy as np

from service.model.batches import Batch
from service.model.intervals.bands import Bands, bands_of, rows_needed
from service.model.intervals.many_gaps import MissingContributions
from service.model.intervals.masking import errors_without
from service.model.intervals.widths import Intervals, Quantiles
from service.model.predictor import Predictor
from service.model.state import State
from solvers import Floats, Mask

_BELOW, _ABOVE = 0, 1
_UNBOUNDED = 1e300  # how far below its mean a target of 0 counts as lying
_WIDEST_SCORE = 300.0  # The square of its exponential is still a float.


class SkewedIntervals(Intervals):
    """Each end is a quantile of the held-out Pearson residuals of rows like the new one.

    The model has one output, and the two ends take the place of the outputs in `Intervals`.
    """

    tails = 2

    def bounds(self, batch: Batch, scores: Floats) -> tuple[Floats, Floats]:
        target = self._predictor.target
        reaches = self.half_widths(batch, scores) * self._deviations(scores)
        predictions = target.backward(scores)
        ends = np.nan_to_num(predictions) + reaches * [-1, 1]
        if target.link == "log":
            # With no exposure, nothing can happen.
            ends = np.where(predictions > 0, np.maximum(ends, 0.0), 0.0)
            ends = ends.round() if self._state["counts"] else ends
        return np.fmin(ends[:, :1], predictions), np.fmax(ends[:, 1:], predictions)

    def _deviations(self, scores: Floats) -> Floats:
        """Returns the target's standard deviation at each score, up to a common factor."""
        family = self._predictor.target.family
        if family is None or not family.is_exponential:
            return np.ones(scores.shape)
        return np.sqrt(family.variance(np.exp(scores.clip(-_WIDEST_SCORE, _WIDEST_SCORE))))

    def _widened(self, widths: Floats, lacking: MissingContributions, scores: Floats) -> Floats:
        """What is lacking is on the scale of the scores, so the ends are taken to that scale."""
        target, deviations = self._predictor.target, self._deviations(scores) * [-1, 1]
        predictions = target.backward(scores)
        ends = target.forward(predictions + np.maximum(widths, 0.0) * deviations)
        moved = scores + lacking.widened(np.abs(ends - scores), self._level) * [-1, 1]
        return (target.backward(moved) - predictions) / deviations

    def _widths(self, gaps: Mask, scores: Floats, variances: Floats | None) -> Floats:
        return super()._widths(gaps, scores.repeat(2, axis=1), variances)

    def _quantiles(self, gaps: Mask) -> Quantiles:
        state, target, level = self._state, self._predictor.target, (1 + self._level) / 2
        found = errors_without(self._predictor, state, gaps, rows_needed(level))
        rows = np.flatnonzero(found.weights)
        scores = (state["predictions"] + state["held_out"] - found.errors)[rows, 0]
        actual = state["actual"][rows, 0]
        residuals = (actual - target.backward(scores)) / self._deviations(scores)

        def bands(sizes: Floats, share: float) -> Bands:
            return bands_of(found.predictions[rows, 0], sizes, share, found.weights[rows], level)

        is_zero = (actual == 0) & (target.link == "log")
        below = bands(np.where(is_zero, _UNBOUNDED, -residuals), level)
        # Where the interval starts at 0 nothing falls below it, so all the misses may lie above.
        one_sided, two_sided = bands(residuals, self._level), bands(residuals, level)
        above = np.where(below.sizes >= _UNBOUNDED, one_sided.sizes, two_sided.sizes)
        return Quantiles({_BELOW: below, _ABOVE: Bands(below.edges, above)}, found.added_variance)


def intervals_for(predictor: Predictor, state: State, level: float) -> Intervals:
    family = predictor.target.family
    is_symmetric = family is None or family.name == "huber"
    return (Intervals if is_symmetric else SkewedIntervals)(predictor, state, level)
