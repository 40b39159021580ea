"""Newton steps on gradients of twice the precision, which win back what conditioning lost."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from solvers.arrays import EPSILON, Floats, Indices
from solvers.data.rows import Block
from solvers.data.scaling import Scaling, chunks
from solvers.kernels.extended import residual_gradient
from solvers.kernels.jit import frozen
from solvers.linalg.triangular import solve_upper, triangle_of
from solvers.quadratic.rank_revealing import RankRevealingFactor
from solvers.quadratic.subproblem import Subproblem

MAX_STEPS = 6


@dataclass(frozen=True)
class ExtendedResiduals:
    """One output's residuals about the rounded means, for coefficients in the data's units."""

    scaling: Scaling
    output: int
    terms: Indices
    coefficients: Floats

    @cached_property
    def _layout(self) -> tuple[Floats, Floats, Floats]:
        """The centre, scale and coefficients of the table `[terms, 1, y]`."""
        scaling = self.scaling
        centre, scale, b = np.empty((3, len(self.terms) + 2))
        centre[:-2] = scaling.means[self.terms]
        centre[-2:] = 0.0, scaling.means[scaling.terms + self.output]
        scale[:-2], scale[-2:] = np.ldexp(1.0, -np.frexp(scaling.norm[self.terms])[1]), 1.0
        b[:-2], b[-2:] = -self.coefficients, (0.0, 1.0)
        return centre * scaling.intercept, scale, b / scale

    def evaluate(self, block: Block) -> tuple[Floats, Floats]:
        """Each row's residual, and rows that add up to `Σ weight·residual·[terms, 1, y]`."""
        layout, results = self._layout, []
        unit = np.ldexp(1.0, -np.frexp(self.scaling.moments.weight)[1])
        for chunk in chunks(block, len(self.terms), 16):
            ones = np.ones(len(chunk.y))
            table = np.column_stack(
                [self.scaling.values(chunk, self.terms), ones, chunk.y[:, self.output]]
            )
            weight = (ones if chunk.weight is None else chunk.weight) * unit
            results.append(residual_gradient(frozen(table), weight, *layout))
        residuals, sums = (np.concatenate(part) for part in zip(*results, strict=True))
        if len(results) == 1:
            return residuals, sums
        total = np.array([math.fsum(column) for column in sums.T])
        remainder = [
            math.fsum([*column, -high]) for column, high in zip(sums.T, total, strict=True)
        ]
        return residuals, np.array([total, remainder])

    def gradient(self, subproblem: Subproblem) -> tuple[Floats, float]:
        """`c − G·b` on the terms, and the mean residual."""
        scaling = self.scaling
        sums = np.concatenate(list(subproblem.problem.rows().map(partial(_sums, self))))
        totals = np.array([math.fsum(column) for column in sums.T.tolist()])
        totals /= np.frexp(scaling.moments.weight)[0]
        mean = float(totals[-2]) * scaling.intercept
        gradient = totals[:-2] / scaling.norm[self.terms] / self._layout[1][:-2]
        return gradient - mean * self.rounding() / scaling.norm[self.terms], mean

    def rounding(self) -> Floats:
        """What rounding took from each term's mean."""
        origin, mean = self.scaling.affine[:2, self.terms]
        return (origin - (origin + mean)) + mean

    def at_zero(self) -> float:
        """The prediction for a row of zeros, but for the mean residual."""
        zeros = frozen(np.zeros((1, len(self.terms) + 2)))
        return -float(residual_gradient(zeros, np.ones(1), *self._layout)[0][0])


def _sums(exact: ExtendedResiduals, block: Block) -> Floats:
    return exact.evaluate(block)[1]


def refine(subproblem: Subproblem, factor: RankRevealingFactor, b: Floats) -> tuple[Floats, float]:
    """Solves the subproblem's one point on the factor's basic terms, with the signs of `b`.

    Returns the coefficients in the data's units, and the intercept.
    """
    scaling, penalty, free = subproblem.problem.scaling, subproblem.penalty, factor.basic
    l1, l2 = subproblem.strengths[0]
    slope, ridge = l1 * penalty.l1[free] * np.sign(b[free]), l2 * penalty.l2[free]
    upper = factor.upper
    if ridge.any():
        upper = triangle_of(np.vstack([upper, np.diag(np.sqrt(ridge))]))
    used = b != 0
    used[free] = True
    terms = used.nonzero()[0]
    places, norm, coefficients = np.searchsorted(terms, free), scaling.norm[free], b / scaling.norm
    for _ in range(MAX_STEPS):
        exact = ExtendedResiduals(scaling, subproblem.output, terms, coefficients[terms])
        gradient, mean = exact.gradient(subproblem)
        current = coefficients[free] * norm
        step = solve_upper(
            upper, solve_upper(upper, gradient[places] - ridge * current - slope, True)
        )
        coefficients[free] += step / norm
        # Each step shrinks the error by about the factor's own noise.
        if np.abs(step).max(initial=0) * factor.noise * 100 <= EPSILON * np.abs(current).min(
            initial=np.inf
        ):
            break
    if not scaling.intercept:
        return coefficients, 0.0
    return coefficients, exact.at_zero() + float(mean - scaling.means[free] @ (step / norm))
