"""The squared error of a path's models on some rows: from their moments, where that is safe."""

from collections.abc import Callable
from functools import partial

import numpy as np

from solvers.arrays import Floats, Indices, Mask
from solvers.data.moments import Moments
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling, chunks
from solvers.kernels.forms import quadratic_forms, weigh
from solvers.quadratic.problem import AboutCloseFit, GramProblem, Problem
from solvers.threads import on_threads, spans_by_core

# Below this share of its parts' sizes, a quadratic form has fewer than nine digits left.
CANCELLED = 1e-7
WORTH_HALVING = 2**15  # coefficients


def mean_squared_errors(
    scaling: Scaling,
    terms: Indices,
    coefficients: Floats,
    moments: Moments | None,
    rows: Callable[[], Rows],
    about_close_fit: AboutCloseFit | None,
) -> Floats:
    """Gives the error at each point, for coefficients of shape (points, outputs, terms)."""
    if moments is None:
        errors, doubtful = np.empty(len(coefficients)), np.ones(len(coefficients), bool)
    else:
        gap = (moments.origin - scaling.affine[0]) + (moments.mean - scaling.affine[1])
        errors, doubtful = _from_moments(terms, coefficients, moments, gap)
        if about_close_fit and np.count_nonzero(doubtful) and _is_moderate(scaling):
            models = np.zeros((np.count_nonzero(doubtful), coefficients.shape[1], scaling.terms))
            models[..., terms] = coefficients[doubtful]
            smaller, changes = about_close_fit(moments, scaling.moments, models)
            variances, still = _from_moments(np.arange(scaling.terms), changes, smaller, 0 * gap)
            biases = models @ gap[: scaling.terms] - gap[scaling.terms :]
            errors[doubtful] = variances + np.mean(biases**2, axis=1)
            doubtful[doubtful.nonzero()] = still
    if np.count_nonzero(doubtful):
        unsure = coefficients if doubtful.all() else coefficients[doubtful]
        sums = np.sum(list(rows().map(partial(_sums, scaling, terms, unsure))), axis=0)
        errors[doubtful] = sums[:-1] / sums[-1]
    return errors


def training_errors(problem: Problem, terms: Indices, b: Floats) -> Floats:
    scaling = problem.scaling
    moments = scaling.moments if isinstance(problem, GramProblem) else None
    model = terms, b / scaling.norm[terms]
    return mean_squared_errors(scaling, *model, moments, problem.rows, problem.about_close_fit)


def residuals(scaling: Scaling, terms: Indices, coefficients: Floats, block: Block) -> Floats:
    """Gives every model's residuals, in the shape (rows, points, outputs)."""
    points, outputs = coefficients.shape[:2]
    matrix = coefficients.reshape(points * outputs, len(terms)).T
    fitted = scaling.centred_product(block, terms, matrix).reshape(-1, points, outputs)
    return np.subtract(scaling.centred_y(block)[:, None], fitted, out=fitted)


def _is_moderate(scaling: Scaling) -> bool:
    """Whether the product of any column with a small residual is well within a float's range."""
    spread = scaling.spread[scaling.spread > 0]
    return bool(((spread > 1e-100) & (spread < 1e100)).all())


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
    terms: Indices, coefficients: Floats, moments: Moments, gap: Floats
) -> tuple[Floats, Mask]:
    """The errors, and which of them have cancelled. `gap` is each mean less the model's centre."""
    points, outputs = coefficients.shape[:2]
    if coefficients.size > WORTH_HALVING and points > 1:
        early, late = np.array_split(coefficients, 2)
        used = early.any(axis=(0, 1))
        if used.mean() < 0.5:  # The first half of a lasso's path needs few of the terms.
            first = _from_moments(terms[used], early[..., used], moments, gap)
            second = _from_moments(terms, late, moments, gap)
            return np.append(first[0], second[0]), np.append(first[1], second[1])
    deviation, correlation = moments.deviation, moments.correlation
    if len(terms) + outputs < len(gap):
        columns = np.concatenate([terms, np.arange(len(gap) - outputs, len(gap))])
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
