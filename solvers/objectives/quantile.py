"""Quantile regression, whose optimum is a vertex or, under a ridge, the least point of a face."""

import math
from functools import cached_property

import numpy as np

from solvers.arrays import Floats
from solvers.newton.in_memory import Pieces
from solvers.newton.penalty import PointPenalty
from solvers.objectives.family_objective import FamilyObjective
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.subproblem import nearest_zero
from solvers.quantile.reduction import Optimum, Reduction
from solvers.results import Fit, Points

DENSITY = 0.27  # of a normal distribution at its median, in units of its median absolute deviation


class QuantileRegression(FamilyObjective):
    """Minimises the mean check loss plus the penalty. Every point of a path is exact."""

    _latest: tuple[Floats, Optimum] | None = None  # a path's last strengths and optimum

    @cached_property
    def solver(self) -> Reduction:
        return Reduction(self.problem, self.family.parameter)

    @cached_property
    def penalty(self) -> PointPenalty:
        """KKT residuals are relative to √(τ·(1 − τ)), which bounds a standardised gradient."""
        penalty, quantile = self._bare_penalty, self.family.parameter
        scale = np.full(len(penalty.movable), 1 / math.sqrt(quantile * (1 - quantile)))
        return penalty.changed(certificate_scale=scale)

    @cached_property
    def start(self) -> Optimum:
        """The fit under an infinite penalty."""
        penalty, b = self.penalty, nearest_zero(self.penalty.weights)
        return self.solver.minimise(penalty.holding(penalty.weights.l1 > 0, b), b)

    @cached_property
    def alpha_max(self) -> float:
        """A little above where the first term enters, since there the optimum is not unique."""
        top = self.penalty.entry_strengths(self.start.gradient, self.start.b).max()
        return float(top) * (1 + 1e-9)

    @property
    def curvature(self) -> float:
        return DENSITY / self.solver.design.scale

    def path(self, points: Points) -> list[ScaledPath]:
        strengths = self.strengths(points.alphas, points.l1_ratio)
        b, gradient = nearest_zero(self.penalty.weights), None
        if strengths[0, 0]:
            b, gradient = self.start.b, self.start.gradient
        pieces: Pieces = []
        residuals = np.empty(len(strengths))
        for point, row in enumerate(strengths):
            penalty = self.penalty.at(*row)
            self._latest = row, (found := self.solver.minimise(penalty, b, gradient))
            b, gradient = found.b, found.gradient
            residuals[point] = penalty.violations(gradient, b)[1]
            columns = np.union1d(0, np.flatnonzero(b))
            pieces.append((columns, (b + self._centre)[None, None, columns]))
        return [self.scaled_path(points.alphas, pieces, residuals)]

    def certified(self, path: ScaledPath, l1_ratio: float) -> ScaledPath:
        return path

    def fit_at(self, path: ScaledPath, point: int, l1_ratio: float, relax: float) -> Fit:
        chosen = path.take(slice(point, point + 1))
        [strengths] = self.strengths(chosen.alphas, l1_ratio)
        penalty = self.penalty.at(*strengths)
        if self._latest and np.array_equal(self._latest[0], strengths):
            found = self._latest[1]
        else:
            found = self.solver.minimise(penalty, self.flat(chosen)[0] - self._centre)
        residual, weights = penalty.violations(found.gradient, found.b)[1], penalty.weights
        free = (weights.lower < found.b) & (found.b < weights.upper)
        # The rows that are fitted exactly count the degrees of freedom (Li and Zhu, 2008).
        size = min(found.exact_rows, int(np.sum(free & ((found.b != 0) | penalty.smooth))))
        size = max(size, self.config.intercept)
        factor = self._factor() if self.config.method == "ols" else None
        size = min(size, len(factor.basic) + self.config.intercept) if factor else size
        b, alpha = found.b + self._centre, float(chosen.alphas[0])
        return self._fit(b, (alpha, l1_ratio, relax), residual, float(size), factor)

    @cached_property
    def _centre(self) -> Floats:
        """What the solver's coefficients lack, since it centres the target."""
        return np.append(self.solver.design.centre, np.zeros(self.problem.terms))
