"""What the objectives of all the families share: intercepts to fit, and a deviance to judge by."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.families import Cox
from solvers.groups.penalty import grouped, has_groups
from solvers.kernels.quadratic import Penalty
from solvers.newton import deviance
from solvers.newton.in_memory import Pieces
from solvers.newton.penalty import PointPenalty
from solvers.objectives.objective import Objective
from solvers.quadratic.alpha_range import lasso_range, ridge_range
from solvers.quadratic.fold_problems import HeldOut
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.problem import Problem, SparseProblem
from solvers.quadratic.rank_revealing import RankRevealingFactor, factorise
from solvers.quadratic.subproblem import (
    CERTIFIED,
    is_bounded,
    nearest_zero,
    penalty_of,
    subproblems_of,
)
from solvers.results import Fit

HOPELESS = 1e-6  # a KKT residual past which a fit is refused
NEVER = -40.0  # the intercept of an outcome that no training row has


class FamilyObjective(Objective):
    """A family's solvers take one flat row: each output's intercept and then its terms."""

    def __init__(self, problem: Problem, config: FitConfig) -> None:
        super().__init__(problem, config)
        assert config.family is not None
        self.family = config.family

    @property
    @abstractmethod
    def alpha_max(self) -> float:
        """The l1 strength at which the first penalised term enters."""

    @property
    @abstractmethod
    def curvature(self) -> float:
        """The mean curvature of the loss in η before any term enters."""

    def alpha_range(self, l1_ratio: float) -> tuple[float, float]:
        if self.config.is_smooth(l1_ratio):
            high, low = ridge_range(self.problem, self.config)
            return high * self.curvature, low * self.curvature
        return lasso_range(self.problem, self.alpha_max / l1_ratio)

    def loss(self, path: ScaledPath, held_out: HeldOut | None = None) -> Floats:
        rows = held_out.rows() if held_out else self.problem.rows()
        unseen = self._unseen if held_out else None
        return deviance.mean_deviance(self.family, rows, self.predictor(path), unseen)

    def loss_constant(self, held_out: HeldOut) -> float:
        """Cox's deviance grows with a fold's events, so its spread is taken about the null's."""
        if not isinstance(self.family, Cox):
            return 0.0
        return deviance.cox_null_deviance(self.family, held_out.rows())

    def intercepts(self, path: ScaledPath) -> Floats:
        assert path.intercepts is not None
        return path.intercepts

    def intercepts_at_zero(self, path: ScaledPath, coefficients: Floats) -> Floats:
        """Several classes' intercepts add up to zero."""
        intercepts = super().intercepts_at_zero(path, coefficients) * self.family.has_intercept
        several = self.problem.outputs > 1
        return intercepts - intercepts.mean(axis=-1, keepdims=True) if several else intercepts

    def strengths(self, alphas: Floats, l1_ratio: float) -> Floats:
        """Gives the l1 and l2 strengths, in one row for each alpha."""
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
        penalty = PointPenalty(weights, outputs).holding(held.ravel(), b.ravel())
        return grouped(penalty, self.config) if has_groups(self.config) else penalty

    def _factor(self) -> RankRevealingFactor | None:
        if isinstance(self.problem, SparseProblem):
            return None
        return factorise(self.problem, self.scaling.varying)

    def _least_norm(self, b: Floats, factor: RankRevealingFactor | None) -> Floats:
        """Finds the shortest coefficients that give the same linear predictor."""
        if (
            factor is None
            or not len(factor.dependent)
            or is_bounded(penalty_of(self.problem, self.config))
        ):
            return b
        b = b.reshape(self.problem.outputs, -1).copy()
        terms = b[:, 1:].T
        basic = terms[factor.basic] + factor.null @ terms[factor.dependent]
        terms[:] = factor.shortest(basic, self.scaling.penalty_scale)
        return b.ravel()

    def _fit(
        self,
        b: Floats,
        point: tuple[float, float, float],
        residual: float,
        degrees_of_freedom: float,
        factor: RankRevealingFactor | None,
    ) -> Fit:
        """The finished model of an optimum, at a point's alpha, l1 ratio and relaxation."""
        config, terms, (alpha, l1_ratio, relax) = self.config, np.arange(self.problem.terms), point
        if not residual <= HOPELESS:
            raise Unsolvable(
                f"The solver could not reach the optimum (its KKT residual is {residual:.0e}). "
                "Exclude nearly dependent terms, correct extreme values, or use a larger alpha."
            )
        b = self._least_norm(b, factor).reshape(1, self.problem.outputs, -1)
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
            degrees_of_freedom=degrees_of_freedom,
            summary=self.summary(),
            rank=len(factor.basic) if factor else None,
            condition=factor.condition if factor else None,
        )
