"""The sampling theory of ordinary least squares."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling, chunks
from solvers.inference.covariance import Covariance, Residuals, covariance_of
from solvers.linalg.rank_revealing import SAFE_CONDITION
from solvers.results import Fit, Inference

# A linear map of arrays that have a row for the intercept and then one a term.
Basis = Callable[[Floats], Floats]
# From a block and its rows' weighted residuals: its part of the HC3 variances, (outputs,
# 1 + terms), and the least `1 − leverage` among its rows.
Sandwich = Callable[[Block, Floats], tuple[Floats, float]]

_EXACT = 1e-10  # A row whose leverage is this near 1 is fitted exactly.
_MOST_TERMS_FOR_SVD = 500  # Past it, the condition number is the factor's estimate.


def infer(rows: Rows, config: FitConfig, fit: Fit, basis: Basis = lambda same: same) -> Inference:
    """Standard errors are those of the coefficients after `basis`."""
    covariance = covariance_of(rows, config, fit)
    scaling, factor, whiten = covariance.scaling, covariance.factor, covariance.whiten
    weight, rank = scaling.moments.weight, len(factor.basic)
    root = np.zeros((1 + rows.terms, rank + 1))
    root[1:, :-1] = whiten
    root[0] = np.append(-covariance.centre @ whiten, float(config.intercept))
    root = basis(root)
    lengths = _normalise(root)

    estimable = np.zeros(rows.terms, bool)
    estimable[factor.basic] = ~factor.null.any(axis=1)
    equilibrated = whiten * scaling.norm[:, None]
    vif = np.where(estimable, np.einsum("ij,ij->i", equilibrated, equilibrated), np.nan)
    # The intercept is estimable if every dependency holds at zero as it does in the data.
    offsets = covariance.centre / scaling.norm
    drift = offsets[factor.dependent] - offsets[factor.basic] @ factor.null
    anchored = np.abs(drift).max(initial=0.0) <= 1e-9 * (1 + np.abs(offsets).max(initial=0.0))
    condition = factor.condition
    if 0 < rank <= _MOST_TERMS_FOR_SVD:
        condition = float(np.linalg.cond(factor.upper))

    if _suits_sparse_products(rows, covariance):
        sandwich, units = _sparse_sandwich(covariance, rows.dense_terms, basis), np.ones(1)
    else:
        sandwich, units = partial(_dense_part, scaling, whiten, root), lengths
    spread = np.sqrt(np.where(covariance.rss > 0, covariance.rss / weight, 1.0))
    work = partial(_hc3_sums, covariance.residuals, spread, sandwich)
    squares, logs, free = zip(*rows.map(work), strict=True)
    has_hc3 = min(free) > max(_EXACT, 100 * factor.noise)
    with np.errstate(divide="ignore"):
        deviance = rows.count * (np.log(2 * np.pi * covariance.rss / rows.count) + 1)
    return Inference(
        errors=lengths / np.sqrt(weight),
        hc3_errors=np.sqrt(sum(squares)) * units * spread[:, None] if has_hc3 else None,
        sigma=covariance.sigma,
        rss=covariance.rss,
        tss=scaling.spread[rows.terms :] ** 2 * weight,
        residual_df=covariance.residual_df,
        log_likelihood=(sum(logs) - deviance) / 2,
        estimable=np.append(config.intercept and anchored, estimable),
        vif=vif,
        condition=condition,
    )


def _normalise(matrix: Floats) -> Floats:
    """Scales each row to length 1 in place, and gives the lengths, whose squares may overflow."""
    largest = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    matrix /= np.where(largest > 0, largest, 1.0)[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    matrix /= np.maximum(lengths, 1.0)[:, None]
    return largest * lengths


def _hc3_sums(
    residuals: Residuals, spread: Floats, sandwich: Sandwich, block: Block
) -> tuple[Floats, float, float]:
    """The HC3 variances over `spread`², the sum of log weights, and the least `1 − leverage`."""
    kkt_violations = residuals(block) / spread * residuals.scaling.relative_weights(block)[:, None]
    variances, least_free = sandwich(block, kkt_violations)
    return variances, 0.0 if block.weight is None else np.log(block.weight).sum(), least_free


def _dense_part(
    scaling: Scaling, whiten: Floats, root: Floats, block: Block, kkt_violations: Floats
) -> tuple[Floats, float]:
    variances, least_free, done = np.zeros((kkt_violations.shape[1], len(root))), 1.0, 0
    for piece in chunks(block, scaling.terms, 1024):
        scores = scaling.centred_product(piece, np.arange(scaling.terms), whiten)
        scores = np.column_stack([scores, np.full(len(scores), float(scaling.intercept))])
        free = 1.0 - scaling.relative_weights(piece) * np.einsum("ij,ij->i", scores, scores)
        squares = np.square(
            kkt_violations[done : done + len(free)] / np.maximum(free, _EXACT)[:, None]
        )
        variances += squares.T @ np.square(scores @ root.T)
        least_free, done = min(least_free, float(free.min())), done + len(free)
    return variances, least_free


def _suits_sparse_products(rows: Rows, covariance: Covariance) -> bool:
    """They need the covariance itself, which squares the root's condition and its scale."""
    moderate = np.abs(np.log10(covariance.scaling.norm)).max() < 50
    many = rows.sparse_terms > max(rows.dense_terms, 100)
    return bool(many and moderate and covariance.factor.condition <= SAFE_CONDITION)


def _sparse_sandwich(covariance: Covariance, dense_terms: int, basis: Basis) -> Sandwich:
    """Inverts the Gram matrix of a column of ones, the centred dense terms and the sparse ones."""
    scaling = covariance.scaling
    uncentred = np.where(np.arange(scaling.terms) < dense_terms, 0.0, covariance.centre)
    inverse = np.empty((1 + scaling.terms, 1 + scaling.terms))
    inverse[1:, 1:] = covariance.inverse_gram()
    inverse[1:, 0] = inverse[0, 1:] = -uncentred @ inverse[1:, 1:]
    inverse[0, 0] = scaling.intercept - uncentred @ inverse[1:, 0]
    to_coefficients = inverse.copy()
    to_coefficients[0] -= covariance.centre[:dense_terms] @ inverse[1 : 1 + dense_terms]
    return partial(_sparse_part, scaling, inverse, np.ascontiguousarray(basis(to_coefficients).T))


def _sparse_part(
    scaling: Scaling, inverse: Floats, bread: Floats, block: Block, kkt_violations: Floats
) -> tuple[Floats, float]:
    means = scaling.means[: block.dense.shape[1]]
    dense = np.where(np.isnan(block.dense), means, block.dense) - means * scaling.intercept
    leading = sp.csr_array(np.column_stack([np.ones(len(dense)), dense]))
    design = sp.hstack([leading, block.sparse], "csr")
    pieces = (design[start : start + 256] for start in range(0, len(dense), 256))
    leverage = np.concatenate([_quadratic_forms(piece, inverse) for piece in pieces])
    free = 1.0 - scaling.relative_weights(block) * leverage
    variances = []
    for pull in kkt_violations.T / np.maximum(free, _EXACT):
        meat = design.T @ design.multiply(np.square(pull)[:, None])
        variances.append(np.einsum("ij,ij->j", bread, sp.csr_array(meat) @ bread))
    return np.maximum(variances, 0.0), float(free.min())


def _quadratic_forms(rows: sp.csr_array, matrix: Floats) -> Floats:
    """x·matrix·x for each row x, from the part of the matrix that the rows touch."""
    used = np.unique(rows.indices)
    narrow = rows[:, used]
    return np.asarray(narrow.multiply(narrow @ matrix[np.ix_(used, used)]).sum(axis=1))
