"""The smooth families, solved by proximal Newton steps on the quadratic solvers."""

from functools import cached_property

import numpy as np

from solvers.arrays import Floats
from solvers.errors import Separation, Unsolvable
from solvers.newton.damped import Evaluation, Optimum
from solvers.newton.in_memory import InMemory
from solvers.newton.penalty import PointPenalty
from solvers.newton.separation import separating_terms
from solvers.objectives.family_objective import FamilyObjective
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.subproblem import TOLERANCE, nearest_zero
from solvers.results import Fit, Points

PATH_TOLERANCE, FOLD_TOLERANCE = 2e-10, 8e-7


class ProximalNewton(FamilyObjective):
    """Minimises the mean of half the unit deviance, plus the penalty, on rows in memory.

    A path has the folds' accuracy until it is certified, which is a solve of its own.
    """

    certifies_cheaply = False

    @cached_property
    def solver(self) -> InMemory:
        return InMemory(self.problem, self.family, self.config.method == "elastic-net")

    def path(self, points: Points) -> list[ScaledPath]:
        return [self._path(points, FOLD_TOLERANCE)]

    def certified(self, path: ScaledPath, l1_ratio: float) -> ScaledPath:
        return self.certified_path(Points(path.alphas, l1_ratio))

    def certified_path(self, points: Points) -> ScaledPath:
        return self._path(points, PATH_TOLERANCE)

    def fit_at(self, path: ScaledPath, point: int, l1_ratio: float, relax: float) -> Fit:
        if self._unseen.any():
            raise Unsolvable("The target is the same in every training row. Add other rows.")
        config, alpha = self.config, path.alphas[point]
        penalty = self.penalty.at(*self.strengths(np.array([alpha]), l1_ratio)[0])
        optimum, gradient = self._optimum(penalty, self.flat(path.take(slice(point, point + 1)))[0])
        factor = self._factor() if config.method == "ols" else None
        if optimum.unsettled is not None and self.family.can_separate:
            self._refuse_separation(penalty, self._least_norm(optimum.unsettled, factor))
        residual = penalty.violations(gradient, optimum.b)[1]
        size = optimum.degrees_of_freedom(penalty)
        return self._fit(
            penalty.centred(optimum.b), (alpha, l1_ratio, relax), residual, size, factor
        )

    @cached_property
    def penalty(self) -> PointPenalty:
        """The penalty takes a KKT residual in both the reported and the equilibrated units.

        Were they the certificate's alone, terms in small units would be solved loosely.
        """
        weights, gradient = self._bare_penalty.weights, np.abs(self._null.evaluation.gradient)
        gradient = gradient * (weights.certificate_scale > 0)
        # With nothing to explain, the gradient is rounding error, and sets no scale.
        if gradient.max() <= 1e-14 * min(self.scaling.spread[self.problem.terms :].max(), 1.0):
            gradient = np.ones(len(gradient))
        reported = weights.certificate_scale / (gradient * weights.certificate_scale).max()
        scale = np.maximum(reported, 1 / gradient.max())
        return self._bare_penalty.changed(certificate_scale=scale)

    @cached_property
    def start(self) -> Optimum:
        """The fit under an infinite penalty, with the gradient there."""
        penalty, null = self.penalty, self._null
        penalised = penalty.weights.l1 > 0
        unpenalised = (
            penalty.movable & ~penalised & (self._bare_penalty.weights.certificate_scale > 0)
        )
        if not unpenalised.any() or self.config.method == "ols":
            return null
        return self._held(penalty.holding(penalised, null.b), null.b, TOLERANCE)

    @cached_property
    def alpha_max(self) -> float:
        """The l1 strength at which the first penalised term enters."""
        start = self.start
        return float(self.penalty.entry_strengths(start.evaluation.gradient, start.b).max())

    @cached_property
    def curvature(self) -> float:
        """The mean curvature of the loss in η before any term enters."""
        return self.solver.curvature(self._null.b.reshape(self.problem.outputs, -1)[:, 0]) or 1.0

    def _path(self, points: Points, tolerance: float) -> ScaledPath:
        strengths = self.strengths(points.alphas, points.l1_ratio)
        pieces, residuals = self.solver.path(self.penalty, self.start, strengths, tolerance)
        return self.scaled_path(points.alphas, pieces, residuals)

    def _optimum(self, penalty: PointPenalty, b: Floats) -> tuple[Optimum, Floats]:
        """The optimum to its last digits, and the gradient there."""
        included = np.zeros(len(b), bool)
        while True:
            optimum = self.solver.minimise(penalty, b, TOLERANCE, True, included)
            b, gradient = optimum.b, self.solver.gradient(optimum.b)
            violations = np.abs(penalty.violations(gradient, b)[0])
            entering = (violations * penalty.weights.certificate_scale > TOLERANCE) & (b == 0)
            if optimum.unsettled is not None or not (entering & ~included).any():
                return optimum, gradient
            included |= entering

    @cached_property
    def _null(self) -> Optimum:
        """The fit of the intercepts alone."""
        penalty, family, problem = self._bare_penalty, self.family, self.problem
        b = nearest_zero(penalty.weights).reshape(problem.outputs, -1)
        free = penalty.movable.reshape(b.shape)[:, 0]
        means = self.scaling.means[problem.terms :]
        b[free, 0] = family.link.forward(means[free]) - self.solver.mean_offset
        if family.is_exponential and free.all() and not (self.solver.has_offset or b[:, 1:].any()):
            # The gradient is then proportional to the covariance with the target.
            slope = means / family.variance(means) if family.link.name == "log" else 1.0
            gradient = np.column_stack([np.zeros(len(b)), problem.linear * slope]).ravel()
            return Optimum(b.ravel(), 0.0, Evaluation(np.nan, gradient, None))
        held = np.tile(np.arange(b.shape[1]) > 0, len(b))
        return self._held(penalty.holding(held, b.ravel()), b.ravel(), np.inf)

    def _held(self, penalty: PointPenalty, b: Floats, tolerance: float) -> Optimum:
        """The optimum with some coefficients held, and the gradient of all of them."""
        found = self.solver.minimise(penalty, b, tolerance, settle=True)
        gradient = self.solver.gradient(found.b, found.evaluation)
        return Optimum(found.b, 0.0, Evaluation(found.evaluation.loss, gradient, None))

    def _refuse_separation(self, penalty: PointPenalty, direction: Floats) -> None:
        """Steps that would not shrink are rounding error, unless they still move some row."""
        if self.solver.reach(direction) > 0.05 and not penalty.holds_back(direction):
            raise Separation(separating_terms(self.solver, penalty, self._null.b, direction))
