"""The smooth families, solved by proximal Newton steps on the quadratic solvers."""

from functools import cached_property

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.errors import Separation, Unsolvable
from solvers.kernels.quadratic import Penalty
from solvers.linalg.rank_revealing import RankRevealingFactor, factorise
from solvers.newton import deviance
from solvers.newton.damped import Evaluation, Optimum
from solvers.newton.in_memory import InMemory, Pieces
from solvers.newton.penalty import PointPenalty
from solvers.newton.separation import separating_terms
from solvers.objectives.objective import Objective
from solvers.quadratic.alpha_range import lasso_range, ridge_range
from solvers.quadratic.fold_problems import HeldOut
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.problem import Problem, SparseProblem
from solvers.quadratic.subproblem import (
    CERTIFIED,
    TOLERANCE,
    is_bounded,
    nearest_zero,
    penalty_of,
    subproblems_of,
)
from solvers.results import Fit, Points

PATH_TOLERANCE, FOLD_TOLERANCE = 2e-10, 8e-7
HOPELESS = 1e-6  # a KKT residual past which a fit is refused
NEVER = -40.0  # the intercept of an outcome that no training row has


class ProximalNewton(Objective):
    """Minimises the mean of half the unit deviance, plus the penalty, on rows in memory.

    A path has the folds' accuracy until it is certified, which is a solve of its own.
    """

    certifies_cheaply = False

    def __init__(self, problem: Problem, config: FitConfig) -> None:
        super().__init__(problem, config)
        assert config.family is not None
        self.family = config.family

    @cached_property
    def solver(self) -> InMemory:
        return InMemory(self.problem, self.family)

    def alpha_range(self, l1_ratio: float) -> tuple[float, float]:
        if self.config.is_smooth(l1_ratio):
            high, low = ridge_range(self.problem, self.config)
            return high * self.curvature, low * self.curvature
        return lasso_range(self.problem, self.alpha_max / l1_ratio)

    def path(self, points: Points) -> list[ScaledPath]:
        return [self._path(points, FOLD_TOLERANCE)]

    def loss(self, path: ScaledPath, held_out: HeldOut | None = None) -> Floats:
        rows = held_out.rows() if held_out else self.problem.rows()
        unseen = self._unseen if held_out else None
        return deviance.mean_deviance(self.family, rows, self.predictor(path), unseen)

    def certified(self, path: ScaledPath, l1_ratio: float) -> ScaledPath:
        return self._path(Points(path.alphas, l1_ratio), PATH_TOLERANCE)

    def intercepts(self, path: ScaledPath) -> Floats:
        assert path.intercepts is not None
        return path.intercepts

    def intercepts_at_zero(self, path: ScaledPath, coefficients: Floats) -> Floats:
        """Several classes' intercepts add up to zero."""
        intercepts = super().intercepts_at_zero(path, coefficients) * self.family.has_intercept
        several = self.problem.outputs > 1
        return intercepts - intercepts.mean(axis=-1, keepdims=True) if several else intercepts

    def fit_at(self, path: ScaledPath, point: int, l1_ratio: float, relax: float) -> Fit:
        if self._unseen.any():
            raise Unsolvable("The target is the same in every training row. Add other rows.")
        config, terms, alpha = self.config, np.arange(self.problem.terms), path.alphas[point]
        penalty = self.penalty.at(*self.strengths(np.array([alpha]), l1_ratio)[0])
        optimum, gradient = self._optimum(penalty, self.flat(path.take(slice(point, point + 1)))[0])
        root = self._root() if config.method == "ols" else None
        if optimum.unsettled is not None and self.family.can_separate:
            self._refuse_separation(penalty, self._least_norm(optimum.unsettled, root))
        if not (residual := penalty.violations(gradient, optimum.b)[1]) <= HOPELESS:
            raise Unsolvable(
                f"The solver could not reach the optimum (its KKT residual is {residual:.0e}). "
                "Exclude nearly dependent terms, correct extreme values, or use a larger alpha."
            )
        b = self._least_norm(penalty.centred(optimum.b), root).reshape(1, self.problem.outputs, -1)
        chosen = ScaledPath(np.array([alpha]), terms, b[..., 1:], None, intercepts=b[..., 0])
        coefficients = self.in_data_units(terms, chosen.b[0])
        return Fit(
            coefficients=coefficients,
            intercepts=self.intercepts_at_zero(chosen, coefficients)[0],
            alpha=float(alpha) if config.has_alpha else None,
            l1_ratio=l1_ratio,
            relax=relax,
            kkt_residual=residual,
            converged=residual <= CERTIFIED,
            degrees_of_freedom=optimum.degrees_of_freedom(penalty),
            summary=self.summary(),
            rank=len(root.basic) if root else None,
            condition=root.condition if root else None,
        )

    def strengths(self, alphas: Floats, l1_ratio: float) -> Floats:
        """One `(l1, l2)` row an alpha."""
        return subproblems_of(self.problem, self.config, alphas, l1_ratio)[0].strengths

    def flat(self, path: ScaledPath) -> Floats:
        """One row of all the coefficients a point."""
        b = np.dstack([self.intercepts(path)[..., None], path.on(np.arange(self.problem.terms))])
        return b.reshape(len(b), -1)

    def scaled_path(self, alphas: Floats, pieces: Pieces, residuals: Floats) -> ScaledPath:
        used = [columns[b.any(axis=(0, 1)) | (columns == 0)] for columns, b in pieces]
        every = np.unique(np.concatenate(used))
        whole, start = np.zeros((len(alphas), self.problem.outputs, len(every))), 0
        for (columns, b), kept in zip(pieces, used, strict=True):
            span = slice(start, start := start + len(b))
            whole[span, :, every.searchsorted(kept)] = b[..., columns.searchsorted(kept)]
        return ScaledPath(
            alphas, every[1:] - 1, whole[..., 1:], residuals, intercepts=whole[..., 0]
        )

    @cached_property
    def penalty(self) -> PointPenalty:
        """Its KKT residuals are the larger of the certificate's and the equilibrated terms'.

        Were they the certificate's alone, terms in small units would be solved loosely.
        """
        weights, gradient = self._bare_penalty.weights, np.abs(self._null.evaluation.gradient)
        gradient = gradient * (weights.certificate_scale > 0)
        # With nothing to explain, the gradient is rounding error, and sets no scale.
        if gradient.max() <= 1e-14 * min(self.scaling.spread[self.problem.terms :].max(), 1.0):
            gradient = np.ones(len(gradient))
        reported = weights.certificate_scale / (gradient * weights.certificate_scale).max()
        scale = np.maximum(reported, 1 / gradient.max())
        return PointPenalty(weights._replace(certificate_scale=scale), self.problem.outputs)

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
        weights, start = self.penalty.weights, self.start
        violations = np.abs(self.penalty.violations(start.evaluation.gradient, start.b)[0])
        penalised = weights.l1 > 0
        return float(np.max(violations[penalised] / weights.l1[penalised], initial=0.0))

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
    def _unseen(self) -> np.ndarray:
        """Whether each output is always at one end of its range, as a class with no row is."""
        if not self.family.is_exponential:
            return np.zeros(self.problem.outputs, bool)
        with np.errstate(divide="ignore"):
            return np.isinf(self.family.link.forward(self.scaling.means[self.problem.terms :]))

    @cached_property
    def _bare_penalty(self) -> PointPenalty:
        """The terms' penalty for every output, after an intercept that has none."""
        scaling, outputs = self.scaling, self.problem.outputs
        rows = np.zeros((5, outputs, 1 + scaling.terms))
        rows[:, :, 1:] = np.array(penalty_of(self.problem, self.config))[:, None]
        if scaling.intercept and self.family.has_intercept:
            rows[2, :, 0], rows[3, :, 0] = -np.inf, np.inf
        weights = Penalty(*rows.reshape(5, -1))
        held = np.append(False, scaling.spread[: scaling.terms] == 0) | self._unseen[:, None]
        b = nearest_zero(weights).reshape(outputs, -1)
        b[self._unseen, 0] = np.where(scaling.means[scaling.terms :] > 0, -NEVER, NEVER)[
            self._unseen
        ]
        return PointPenalty(weights, outputs).holding(held.ravel(), b.ravel())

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

    def _root(self) -> RankRevealingFactor | None:
        if isinstance(self.problem, SparseProblem):
            return None
        return factorise(self.problem, self.scaling.varying)

    def _least_norm(self, b: Floats, root: RankRevealingFactor | None) -> Floats:
        """Of the coefficients that give the same linear predictor, the shortest."""
        if (
            root is None
            or not len(root.dependent)
            or is_bounded(penalty_of(self.problem, self.config))
        ):
            return b
        b = b.reshape(self.problem.outputs, -1).copy()
        terms = b[:, 1:].T
        basic = terms[root.basic] + root.null @ terms[root.dependent]
        terms[:] = root.shortest(basic, self.scaling.penalty_scale)
        return b.ravel()

    def _refuse_separation(self, penalty: PointPenalty, direction: Floats) -> None:
        """Steps that would not shrink are rounding error, unless they still move some row."""
        if self.solver.reach(direction) > 0.05 and not penalty.holds_back(direction):
            raise Separation(separating_terms(self.solver, penalty, self._null.b, direction))
