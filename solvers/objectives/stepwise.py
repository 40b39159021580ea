"""Squared error along a path of steps: LARS, forward selection and forward stagewise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from solvers.config import FitConfig
from solvers.objectives.least_squares import LeastSquares
from solvers.quadratic import lars
from solvers.quadratic.fold_problems import FoldProblems
from solvers.quadratic.path import ScaledPath, steps
from solvers.quadratic.problem import GramProblem
from solvers.results import Fit, Points


class Stepwise(LeastSquares):
    """The data decide the points of these paths, so there is no grid of alphas."""

    def steps(self, end: float = 0.0) -> ScaledPath:
        """Every step; for LARS, down to the alpha `end`."""
        return steps(self.problem, self.config, end)

    def path(self, points: Points) -> list[ScaledPath]:
        """The models that match some points of another path: by alpha for LARS, else by step."""
        alphas, config = points.alphas, replace(self.config, max_iter=None, max_features=None)
        if config.method == "lars":
            knots = steps(self.problem, config, alphas[-1])
            b = lars.between(knots.alphas, knots.b.reshape(len(knots.b), -1), alphas)
            return [ScaledPath(alphas, knots.terms, b.reshape(len(b), *knots.b.shape[1:]), None)]
        assert points.steps is not None
        path = steps(self.problem, replace(config, max_iter=max(int(points.steps[-1]), 1)), 0.0)
        return [path.take(np.minimum(points.steps, len(path.alphas) - 1))]

    def fit_at(self, path: ScaledPath, point: int, l1_ratio: float, relax: float) -> Fit:
        """A count of steps is a proper end, unless an alpha was asked for and not reached."""
        config, converged = self.config, True
        if config.method == "lars" and not isinstance(config.alphas, int) and config.max_iter:
            converged = len(path.alphas) <= config.max_iter or path.alphas[-1] <= min(config.alphas)
        return replace(super().fit_at(path, point, l1_ratio, relax), converged=bool(converged))

    def best_by_criterion(self, path: ScaledPath) -> int:
        """The step with the least AIC or BIC."""
        problem, config = self.problem, self.config
        rows, errors = problem.rows().count, self.loss(path)
        size = np.count_nonzero(path.b, axis=2).mean(axis=1)
        price = size * (2.0 if config.criterion == "aic" else np.log(rows))
        can_interpolate = rows <= problem.terms + 1
        if config.method == "lars" and isinstance(problem, GramProblem) and not can_interpolate:
            # The form of Mallows's Cp, with the noise variance of the full least-squares fit.
            [full] = LeastSquares(problem, FitConfig("ols")).path(Points(np.zeros(1)))
            assert full.factor
            spare = rows - len(full.factor.basic) - config.intercept
            return int(np.argmin(errors + price * self.loss(full)[0] / spare))
        scores = rows * np.log(np.maximum(errors, max(errors[0] * 1e-24, 1e-300))) + price
        if can_interpolate:  # The likelihood grows without bound on the way there.
            scores[size > rows / 2] = np.inf
        return int(np.argmin(scores))

    def folds_together(self, problems: FoldProblems, points: Points) -> int:
        return 1

    def _paths(self, objectives: Sequence[Self], points: Points) -> list[list[ScaledPath]]:
        return [objective.path(points) for objective in objectives]

    def _is_a_minimum(self, relax: float) -> bool:
        return self.config.method != "forward-stagewise" and self.config.lasso_modification
