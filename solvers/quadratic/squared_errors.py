"""The squared error of a path's models on some rows: from their moments, where that is safe."""

from collections.abc import Callable
from functools import partial

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.data.moments import Moments
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling, chunks
from solvers.kernels.forms import quadratic_forms, weigh
from solvers.quadratic.problem import GramProblem, Problem
from solvers.threads import on_threads, spans_by_core

# Below this share of its parts' sizes, a quadratic form has fewer than nine digits left.
CANCELLED = 1e-7


def mean_squared_errors(
    scaling: Scaling,
    terms: Indices,
    coefficients: Floats,
    moments: Moments | None,
    rows: Callable[[], Rows],
) -> Floats:
    """One error a point, for coefficients of shape (points, outputs, terms)."""
    if moments is None:
        errors, doubtful = np.empty(len(coefficients)), np.ones(len(coefficients), bool)
    else:
        errors, doubtful = _from_moments(scaling, terms, coefficients, moments)
    if np.count_nonzero(doubtful):
        unsure = coefficients if doubtful.all() else coefficients[doubtful]
        sums = np.sum(list(rows().map(partial(_sums, scaling, terms, unsure))), axis=0)
        errors[doubtful] = sums[:-1] / sums[-1]
    return errors


def training_errors(problem: Problem, terms: Indices, b: Floats) -> Floats:
    scaling = problem.scaling
    moments = scaling.moments if isinstance(problem, GramProblem) else None
    return mean_squared_errors(scaling, terms, b / scaling.norm[terms], moments, problem.rows)


def residuals(scaling: Scaling, terms: Indices, coefficients: Floats, block: Block) -> Floats:
    """Of shape (rows, points, outputs)."""
    points, outputs = coefficients.shape[:2]
    matrix = coefficients.reshape(points * outputs, len(terms)).T
    fitted = scaling.centred_product(block, terms, matrix).reshape(-1, points, outputs)
    return np.subtract(scaling.centred_y(block)[:, None], fitted, out=fitted)


def _sums(scaling: Scaling, terms: Indices, coefficients: Floats, block: Block) -> Floats:
    """The weighted sum of squares at each point, and then the weight."""
    sums = np.zeros(len(coefficients) + 1)
    least = 8192 if block.sparse is not None else 8 if len(coefficients) == 1 else 256
    for chunk in chunks(block, block.dense.shape[1] + coefficients[..., :1].size, least):
        share, left = (
            scaling.relative_weights(chunk),
            residuals(scaling, terms, coefficients, chunk),
        )
        sums += np.append(np.einsum("i,ijk,ijk->j", share, left, left) / left.shape[2], share.sum())
    return sums


def _from_moments(
    scaling: Scaling, terms: Indices, coefficients: Floats, moments: Moments
) -> tuple[Floats, np.ndarray]:
    points, outputs = coefficients.shape[:2]
    gap = (moments.origin - scaling.affine[0]) + (moments.mean - scaling.affine[1])
    deviation, correlation = moments.deviation, moments.correlation
    if len(terms) < scaling.terms:
        columns = np.concatenate([terms, scaling.terms + np.arange(outputs)])
        gap, deviation = gap[columns], deviation[columns]
        correlation = correlation[columns].take(columns, axis=1)

    def forms(span: slice) -> tuple[Floats, Floats]:
        weights, bias = weigh(np.ascontiguousarray(coefficients[span]), gap, deviation)
        return quadratic_forms(weights, weights @ correlation, bias, len(bias) // outputs)

    spans = spans_by_core(points, coefficients.size)
    if len(spans) == 1:
        errors, sizes = forms(spans[0])
    else:
        errors, sizes = np.hstack(list(on_threads([partial(forms, span) for span in spans])))
    return errors, ~(errors >= CANCELLED * sizes)
