"""Finds the half-width of each row's interval, on the fitted scale."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from service.errors import Invalid
from service.model.batches import Batch
from service.model.intervals.bands import Bands, bands_of, rows_needed
from service.model.intervals.leverage import leverages
from service.model.intervals.many_gaps import MissingContributions, many_gaps
from service.model.intervals.masking import MaskedErrors, errors_without, gaps_in
from service.model.predictor import Predictor
from service.model.state import State
from solvers import Floats, Mask


class Quantiles(NamedTuple):
    bands: dict[int, Bands]  # by output; one that is absent has Student's t
    added_variance: Floats


# Sorting the calibration rows takes far longer than a prediction, so it is done once a model.
_KNOWN: WeakKeyDictionary[Predictor, dict[tuple[float, bytes], Quantiles]] = WeakKeyDictionary()
_MOST_KNOWN = 4096  # times the outputs
_CELLS_A_ROW = 1024  # A new pattern of missing values is slow, so few rows run on the event loop.


class Intervals:
    """A width is a quantile of the held-out errors of rows with like predictions and the same gaps.

    For least squares, errors are in units of σ·√(1/w + leverage), and Student's t gives the
    quantile where the residuals agree with it.
    """

    tails = 1  # how many quantiles share the misses

    def __init__(self, predictor: Predictor, state: State, level: float) -> None:
        self._predictor, self._state, self._level = predictor, state, level
        self._theory, self._known = state["theory"], _KNOWN.setdefault(predictor, {})
        self._student, count = 0.0, len(state["fitted"])
        self.cells = _CELLS_A_ROW + len(state["columns"]) + 4 * len(predictor.base)
        if self._theory is not None:
            from scipy.special import stdtrit

            self._student = -stdtrit(self._theory["residual_df"], (1 - level) / 2)
            self.cells += 2 * self._theory["root"].shape[1]
        elif count < rows_needed(1 - (1 - level) / self.tails):
            detail = (
                f"The model has {count:,} held-out rows, which are too few for an interval of "
                f"{level:g}. Ask for {count + 1 - self.tails}/{count + 1} or less."
            )
            raise Invalid("too_few_rows", detail)

    def bounds(self, batch: Batch, scores: Floats) -> tuple[Floats, Floats]:
        """Returns the lower and the upper ends, in the target's units."""
        half, backward = self.half_widths(batch, scores), self._predictor.target.backward
        scores = np.nan_to_num(scores, nan=np.nan)
        return backward(scores - half), backward(scores + half)

    def half_widths(self, batch: Batch, scores: Floats) -> Floats:
        variances = None
        if self._theory is not None:
            weights = self._predictor.mean_weight if batch.weights is None else batch.weights
            spreads = 1 / weights + leverages(self._predictor, self._theory, batch.inputs)
            variances = spreads[:, None] * self._theory["sigma"] ** 2
        gaps = gaps_in(self._predictor, self._state, batch.inputs)
        numbers = gaps[:, : len(self._state["columns"])]
        lacking = many_gaps(self._predictor, self._state, batch.inputs, numbers, scores)
        if lacking is None:
            return self._by_gaps(gaps, scores, variances)
        numbers[lacking.rows] = False
        widths = self._by_gaps(gaps, scores, variances)
        rows = lacking.rows
        widths[rows] = np.fmax(widths[rows], self._widened(widths[rows], lacking, scores[rows]))
        return widths

    def _widened(self, widths: Floats, lacking: MissingContributions, scores: Floats) -> Floats:
        return lacking.widened(widths, self._level)

    def _by_gaps(self, gaps: Mask, scores: Floats, variances: Floats | None) -> Floats:
        widths = self._widths(np.zeros(gaps.shape[1], bool), scores, variances)
        incomplete = np.flatnonzero(gaps.any(axis=1))
        if not len(incomplete):
            return widths
        packed = np.packbits(gaps[incomplete], axis=1)
        patterns = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]
        ends = np.bincount(patterns).cumsum()[:-1]
        for rows in np.split(incomplete[patterns.argsort(kind="stable")], ends):
            found = self._widths(
                gaps[rows[0]], scores[rows], None if variances is None else variances[rows]
            )
            widths[rows] = np.fmax(widths[rows], found)
        return widths

    def _widths(self, gaps: Mask, scores: Floats, variances: Floats | None) -> Floats:
        key = self._level, np.packbits(gaps).tobytes()
        if (quantiles := self._known.get(key)) is None:
            if len(self._known) * scores.shape[1] >= _MOST_KNOWN:
                self._known.clear()
            quantiles = self._known[key] = self._quantiles(gaps)
        sizes = np.full(scores.shape, self._student)
        for output, bands in quantiles.bands.items():
            sizes[:, output] = bands.at(scores[:, output])
        return sizes if variances is None else sizes * np.sqrt(variances + quantiles.added_variance)

    def _quantiles(self, gaps: Mask) -> Quantiles:
        level, state = self._level, self._state
        found = errors_without(self._predictor, state, gaps, rows_needed(level))
        rows, sizes = np.flatnonzero(found.weights), standardised_sizes(state, found)
        bands = {}
        for output in np.flatnonzero(gaps.any() | ~state["gaussian"]).tolist() if len(rows) else ():
            predictions, weights = found.predictions[rows, output], found.weights[rows]
            edges, quantiles = bands_of(predictions, sizes[rows, output], level, weights)
            if len(rows) < rows_needed(level):
                quantiles = np.maximum(quantiles, self._student)
            bands[output] = Bands(edges, quantiles)
        return Quantiles(bands, found.added_variance)


def standardised_sizes(state: State, found: MaskedErrors) -> Floats:
    """Returns the absolute errors, which for least squares are in standard deviations."""
    if (theory := state["theory"]) is None:
        return np.abs(found.errors)
    spreads = 1 / (state["weights"] * (1 - found.leverages))
    scales = np.sqrt(spreads[:, None] * theory["sigma"] ** 2 + found.added_variance)
    return np.divide(np.abs(found.errors), scales, np.zeros(scales.shape), where=scales > 0)
