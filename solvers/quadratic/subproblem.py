"""A config's penalty and bounds in the solvers' units, and the certificate of a solution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from solvers.arrays import EPSILON, Floats, Indices
from solvers.config import FitConfig
from solvers.kernels.jit import frozen
from solvers.kernels.penalties import penalty_rows, strengths_of
from solvers.kernels.quadratic import Penalty, path_kkt_residuals
from solvers.kernels.vectors import largest
from solvers.quadratic.problem import Problem

TOLERANCE = 1e-12  # what the exact solvers aim at, relative to the largest gradient at zero
CERTIFIED = 1e-9
_NOT_GIVEN = frozen(np.empty(0))


@dataclass(frozen=True)
class Subproblem:
    """One output of one problem, to be solved at each `(l1, l2)` row of `strengths`."""

    problem: Problem
    output: int
    penalty: Penalty
    strengths: Floats

    @property
    def linear(self) -> Floats:
        return self.problem.linear[self.output]

    @property
    def tolerance(self) -> float:
        return TOLERANCE * largest(self.linear)

    @property
    def gradient_scale(self) -> float:
        """What a KKT residual is relative to."""
        return largest(self.linear * self.penalty.certificate_scale) or 1.0

    def at(self, l1: float, l2: float) -> "Subproblem":
        return replace(self, strengths=np.array([[l1, l2]], dtype=float))

    def kkt_residuals(self, b: Floats, gradients: Floats) -> Floats:
        """The relative KKT residual at each point, for one row of `b` and `gradients` a point."""
        room, found = np.empty(self.problem.terms), np.empty(len(b))
        path_kkt_residuals(found, frozen(gradients), frozen(b), self.penalty, self.strengths, room)
        return found / self.gradient_scale

    def attainable(self, b: Floats) -> float:
        """The KKT residual that rounding `b` to floats could cause alone."""
        rounding = 8 * EPSILON * np.abs(b).sum() * self.penalty.certificate_scale.max(initial=0.0)
        return float(rounding) / self.gradient_scale


@dataclass(frozen=True)
class Solution:
    """A subproblem's answers, in the solvers' units, on the terms that any of them uses."""

    terms: Indices
    b: Floats  # (points, len(terms))
    kkt_residuals: Floats  # (points,) relative KKT residuals

    def take(self, points: Indices | slice) -> "Solution":
        return Solution(self.terms, self.b[points], self.kkt_residuals[points])

    def spread(self, width: int) -> Floats:
        """`b` on all the terms."""
        b = np.zeros((len(self.b), width))
        b[:, self.terms] = self.b
        return b


def assembled(pieces: Sequence[tuple[Indices, Floats]], residuals: Floats) -> Solution:
    """Joins runs of points, each given as `(terms, coefficients)`, into one solution."""
    masks = [b.any(axis=0) for _, b in pieces]
    kept = [columns[used] for (columns, _), used in zip(pieces, masks, strict=True)]
    terms = np.bincount(np.concatenate(kept)).nonzero()[0]
    whole, start = np.zeros((sum(len(b) for _, b in pieces), len(terms))), 0
    for (_, b), used, columns in zip(pieces, masks, kept, strict=True):
        whole[start : start + len(b), terms.searchsorted(columns)] = b[:, used]
        start += len(b)
    return Solution(terms, whole, residuals)


def penalty_of(problem: Problem, config: FitConfig) -> Penalty:
    given = (config.penalty_factors, config.lower, config.upper)
    arrays = [_NOT_GIVEN if values is None else frozen(values) for values in given]
    return Penalty(*penalty_rows(problem.scaling.penalty_scale, problem.scaling.norm, *arrays))


def subproblems_of(
    problem: Problem, config: FitConfig, alphas: Floats, l1_ratio: float
) -> list[Subproblem]:
    penalty, shares, weight = penalty_of(problem, config), (0.0, 0.0), 1.0
    if config.method == "ridge":
        shares, weight = (0.0, 1.0), float(problem.scaling.moments.weight)
    elif config.method != "ols":
        shares = (float(l1_ratio), 1.0 - l1_ratio)
    strengths = strengths_of(frozen(alphas), shares, weight, penalty.l1, penalty.l2)
    return [Subproblem(problem, output, penalty, strengths) for output in range(problem.outputs)]


def is_bounded(penalty: Penalty) -> bool:
    return bool(np.isfinite(penalty.lower).any() or np.isfinite(penalty.upper).any())


def restricted(penalty: Penalty, terms: Indices) -> Penalty:
    return Penalty(*(values[terms] for values in penalty))


def nearest_zero(penalty: Penalty) -> Floats:
    return np.minimum(np.maximum(penalty.lower, 0.0), penalty.upper)
