"""Exact leave-one-out for ridge: a row's held-out residual is `residual / (1 − leverage)`.

Both are written as a base, at the weakest penalty, plus what a stronger one adds. For a row of
leverage 1 the base is exactly 0, so the ratio survives however small alpha is.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from solvers.arrays import Floats, Mask
from solvers.data.rows import Block
from solvers.data.scaling import Scaling, chunks
from solvers.kernels.leverage import add_errors
from solvers.quadratic.problem import Problem, RowProblem
from solvers.quadratic.ridge import SAFE_CONDITION, Spectrum
from solvers.results import ValidationCurve
from solvers.threads import on_threads, spans_by_core

Pair = tuple[Floats, Floats]
Pieces = tuple[Pair, Pair, Floats]  # base, change and each row's share of the weight


def curve(problem: Problem, spectrum: Spectrum, strengths: Floats) -> ValidationCurve:
    # In units of the target's spread, so that fourth powers cannot overflow.
    unit = float(problem.scaling.spread[problem.terms :].max()) or 1.0
    if spectrum.left is not None:
        sums = _summed(iter([_from_kernel(problem, spectrum, strengths, unit)]), len(strengths))
    else:
        scorer = _scorer(problem, spectrum, strengths, unit, rotate=True)
        sums = reduce(np.add, problem.rows().map(scorer.sums))
    (mean, cross, squares, weights), count = sums, problem.rows().count
    variance = np.maximum(squares - 2 * mean * cross + mean**2 * weights, 0.0)
    return ValidationCurve(mean * unit**2, np.sqrt(variance * count / max(count - 1, 1)) * unit**2)


def predictions(
    problem: Problem, spectrum: Spectrum, strength: float, chosen: Mask | None = None
) -> Floats:
    """Predicts each row, or each chosen one, by the model that was fitted without it."""
    strengths = np.array([strength])
    if spectrum.left is not None:
        held_out = _residuals(_from_kernel(problem, spectrum, strengths, 1.0))
        return (problem.rows().load().y - held_out)[slice(None) if chosen is None else chosen]
    scorer = _scorer(problem, spectrum, strengths, 1.0)
    rows = problem.rows() if chosen is None else problem.rows().selected(chosen)
    return np.concatenate(list(rows.map(scorer.predictions)))


@dataclass(frozen=True)
class _Scorer:
    scaling: Scaling
    basis: Floats  # from centred terms to scores
    leverage: Floats  # from squared scores to [the base leverage, what each point takes from it]
    fitted: Floats  # from scores to [the base fit, what each point takes from it], by output
    snap: float
    unit: float
    # Where outputs outnumber terms: an orthonormal basis of the directions that a fit can take.
    rotation: Floats | None

    def outputs(self, block: Block) -> Floats:
        """Rotated, they are few but give the same mean squared error at every point."""
        y = self.scaling.centred_y(block) / self.unit
        if self.rotation is None:
            return y
        within = y @ self.rotation
        beyond = np.linalg.norm(y - within @ self.rotation.T, axis=1)
        return np.column_stack([within, beyond]) * _rotated_scale(self.rotation)

    def pieces(self, block: Block) -> Iterator[Pieces]:
        scaling = self.scaling
        terms = np.arange(scaling.terms)
        for chunk in chunks(block, 2 * max(scaling.terms, self.fitted.shape[1]), 512):
            scores, share = (
                scaling.centred_product(chunk, terms, self.basis),
                scaling.relative_weights(chunk),
            )
            fitted, y = scores @ self.fitted, self.outputs(chunk)
            residuals = y - fitted[:, -y.shape[1] :]
            np.square(scores, out=scores)
            scores *= share[:, None]
            leverage = scores @ self.leverage
            free = 1.0 - (share * scaling.intercept + leverage[:, -1])
            pinned = free < self.snap
            free[pinned] = residuals[pinned] = 0.0
            yield (free, residuals), (leverage, fitted), share

    def sums(self, block: Block) -> Floats:
        def of_span(span: slice) -> Floats:
            return _summed(self.pieces(block.take(span)), self.leverage.shape[1] - 1)

        spans = spans_by_core(len(block.y), len(block.y) * self.basis.size // 16)
        return np.sum(list(on_threads([partial(of_span, span) for span in spans])), axis=0)

    def predictions(self, block: Block) -> Floats:
        return block.y - np.concatenate([_residuals(piece) for piece in self.pieces(block)])


def _scorer(
    problem: Problem, spectrum: Spectrum, strengths: Floats, unit: float, rotate: bool = False
) -> _Scorer:
    assert spectrum.basis is not None
    values, least = spectrum.values[:, None], strengths.min()
    weakest = least if least * SAFE_CONDITION > values.max(initial=0.0) else 0.0
    base = 1.0 / (values + weakest)
    # At alpha 0 a row of leverage 1 gets the limit from above.
    strengths = np.maximum(strengths, 1e-100 * values.min(initial=1.0) * (not weakest))
    change = (strengths - weakest) / (values + strengths) * base
    projections, rotation = spectrum.projections.T / unit, None
    if rotate and problem.outputs > 2 * len(values) > 0:
        rotation, triangle = np.linalg.qr(projections.T)
        projections = np.column_stack([triangle.T, np.zeros(len(values))]) * _rotated_scale(
            rotation
        )
    by_output = projections[:, :, None] * change[:, None, :]
    fitted = np.hstack(
        [by_output.reshape(len(values), projections.shape[1] * len(strengths)), projections * base]
    )
    thin = replace(problem.scaling.moments, correlation=np.empty((0, 0)))  # Workers need no more.
    scaling = copy(problem.scaling)
    scaling.moments = thin
    basis = spectrum.basis / scaling.norm[:, None]
    snap = -np.inf if weakest else min(100 * spectrum.noise + 1e-14, 1e-7)
    return _Scorer(scaling, basis, np.hstack([change, base]), fitted, snap, unit, rotation)


def _rotated_scale(rotation: Floats) -> float:
    """The factor that keeps the mean square when the rotated outputs stand for all."""
    return ((rotation.shape[1] + 1) / len(rotation)) ** 0.5


def _from_kernel(problem: Problem, spectrum: Spectrum, strengths: Floats, unit: float) -> Pieces:
    """With all the kernel's eigenvectors every row has leverage 1, so every base is 0."""
    assert isinstance(problem, RowProblem)
    assert spectrum.left is not None
    # A factor common to a residual and its divisor, alpha's own size, is left out of both.
    shrink = (spectrum.values[0] + strengths) / (spectrum.values[:, None] + strengths)
    by_output = spectrum.projections.T[:, :, None] / unit * shrink[:, None, :]
    residuals = spectrum.left @ by_output.reshape(len(shrink), -1) / problem.roots[:, None]
    base = (np.zeros(problem.count), np.zeros((problem.count, problem.outputs)))
    return base, (spectrum.left**2 @ shrink, residuals), problem.roots**2


def _summed(pieces: Iterator[Pieces], points: int) -> Floats:
    sums, weights = np.zeros((4, points)), 0.0
    for base, change, share in pieces:
        add_errors((base[0], np.ascontiguousarray(base[1])), change, share, sums)
        weights += float(np.square(share).sum())
    sums[3] = weights
    return sums


def _residuals(pieces: Pieces) -> Floats:
    (free, residuals), (leverage, fitted), _ = pieces
    return (residuals + fitted[:, : residuals.shape[1]]) / (free + leverage[:, 0])[:, None]
