"""Widens the interval of a row with many missing values, whose terms sum to nearly a Gaussian."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from service.model.predictor import Predictor
from service.model.state import State
from service.terms.inputs import Inputs
from solvers import Floats, Indices, Mask

_FEW_NUMBERS, _FEW_GAPS, _SAMPLE_ROWS = 8, 2, 1000


class MissingContributions(NamedTuple):
    """Holds what the missing numbers of some rows would have added to their predictions."""

    rows: Indices
    means: Floats  # (rows, outputs)
    variances: Floats

    def widened(self, widths: Floats, level: float) -> Floats:
        """Returns half-widths that hold this too, from the quantile of a folded Gaussian."""
        from scipy.special import chndtrix, ndtri

        spreads = np.sqrt(np.square(widths / ndtri((1 - level) / 2)) + self.variances)
        shifts = np.divide(np.abs(self.means), spreads, np.zeros(widths.shape), where=spreads > 0)
        near = np.minimum(shifts, 10.0)  # Further out, the quantile moves with the mean.
        return spreads * (np.sqrt(chndtrix(level, 1, near**2)) + shifts - near)


def many_gaps(
    predictor: Predictor, state: State, inputs: Inputs, gaps: Mask, scores: Floats
) -> MissingContributions | None:
    """`gaps` is of the numbers in use. A sparse table's rows are too wide to keep for masking."""
    columns, sparse = state["columns"], inputs.sparse
    if sparse is not None and (nulls := np.isnan(sparse.data)).any():
        lacking = sp.csr_array((nulls, sparse.indices, sparse.indptr), sparse.shape)
        rows = np.flatnonzero(lacking.sum(axis=1))
        variances = lacking[rows] @ state["sparse_variances"]
        return MissingContributions(rows, np.zeros(variances.shape), variances)
    if len(columns) <= _FEW_NUMBERS or predictor.encoding.transforms_numbers:
        return None
    rows = np.flatnonzero(gaps.sum(axis=1) > _FEW_GAPS)
    if not len(rows):
        return None
    sample = slice(None, None, -(-len(state["numbers"]) // _SAMPLE_ROWS))
    centred = np.nan_to_num(state["numbers"][sample] - predictor.means[columns])
    means, variances = np.empty((2, len(rows), scores.shape[1]))
    for output, coefficients in enumerate(predictor.coefficients[:, columns]):
        effects = (gaps[rows] * coefficients) @ centred.T
        # Where features are correlated, the prediction from the rest says what is lacking.
        rest = state["fitted"][sample, output] - effects
        centre, spread = rest.mean(axis=1), rest.var(axis=1)
        covariance = np.mean(effects * (rest - centre[:, None]), axis=1)
        varies = spread > 1e-12 * effects.var(axis=1)
        slope = np.divide(covariance, spread, np.zeros(len(rows)), where=varies)
        means[:, output] = effects.mean(axis=1) + slope * (scores[rows, output] - centre)
        variances[:, output] = np.maximum(effects.var(axis=1) - slope * covariance, 0.0)
    return MissingContributions(rows, means, variances)
