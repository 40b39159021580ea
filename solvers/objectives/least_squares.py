"""Squared error, whose paths come straight from the quadratic solvers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from solvers.arrays import Floats, Mask
from solvers.errors import Unsolvable
from solvers.objectives.objective import Objective
from solvers.quadratic import leave_one_out
from solvers.quadratic.alpha_range import lasso_range, ridge_range
from solvers.quadratic.fold_problems import FoldProblems, HeldOut
from solvers.quadratic.layouts import WIDE_TOGETHER
from solvers.quadratic.path import ScaledPath, alpha_max, deferred, relaxed, solve_paths
from solvers.quadratic.polishing import polished, size_and_doubt
from solvers.quadratic.problem import SparseProblem, WideProblem
from solvers.quadratic.rank_revealing import factorise
from solvers.quadratic.ridge import Spectrum, decompose, has_spectrum
from solvers.quadratic.squared_errors import mean_squared_errors, training_errors
from solvers.quadratic.subproblem import CERTIFIED, Subproblem, subproblems_of
from solvers.results import Fit, Points, ValidationCurve


class LeastSquares(Objective):
    """OLS, ridge, the lasso and the elastic net. Each output is solved apart from the others."""

    def alpha_range(self, l1_ratio: float) -> tuple[float, float]:
        if self.config.is_smooth(l1_ratio):
            return ridge_range(self.problem, self.config)
        top = max(alpha_max(each)[1] for each in self._subproblems(np.zeros(1), l1_ratio))
        return lasso_range(self.problem, top / l1_ratio)

    def path(self, points: Points) -> list[ScaledPath]:
        return LeastSquares._paths(self, [self], points)[0]

    def loss(self, path: ScaledPath, held_out: HeldOut | None = None) -> Floats:
        if held_out is None:
            return training_errors(self.problem, path.terms, path.b)
        model = self.scaling.for_new_rows(self.problem.categories, path.terms, path.b)
        return mean_squared_errors(
            self.scaling, *model, held_out.moments, held_out.rows, held_out.about_close_fit
        )

    def certified(self, path: ScaledPath, l1_ratio: float) -> ScaledPath:
        path = path.solved(self.problem, self.config)
        if path.kkt_residuals is not None:
            return path
        b, by_output = path.on(np.arange(self.problem.terms)), []
        for subproblem in self._subproblems(path.alphas, l1_ratio):
            gradients = self.problem.product(b[:, subproblem.output])
            np.subtract(subproblem.linear, gradients, out=gradients)
            by_output.append(subproblem.kkt_residuals(b[:, subproblem.output], gradients))
        return replace(path, kkt_residuals=np.max(by_output, axis=0))

    def fit_at(self, path: ScaledPath, point: int, l1_ratio: float, relax: float) -> Fit:
        problem, config, terms = self.problem, self.config, np.arange(self.problem.terms)
        chosen = path.take(slice(point, point + 1)).solved(problem, config)
        chosen = replace(chosen, terms=terms, b=chosen.on(terms))
        alpha = float(chosen.alphas[0]) if config.has_alpha else None
        subproblems = self._subproblems(np.array([alpha or 0.0]), l1_ratio)
        coefficients = self.in_data_units(terms, chosen.b[0])
        intercepts = self.intercepts_at_zero(chosen, coefficients)[0]
        sizes = []
        for subproblem in subproblems:
            size, doubtful = size_and_doubt(subproblem, chosen, relax)
            sizes.append(size)
            if doubtful and self._is_a_minimum(relax) and (better := polished(subproblem, chosen)):
                coefficients[subproblem.output], intercepts[subproblem.output] = better
                known = chosen.kkt_residuals if config.is_stepwise else None
                b = coefficients[None] * self.scaling.norm
                chosen = replace(chosen, b=b, kkt_residuals=known)
        residuals = self.certified(chosen, l1_ratio).kkt_residuals
        assert residuals is not None
        attainable = max(each.attainable(chosen.b[0, each.output]) for each in subproblems)
        rank, condition = self._rank(chosen) if config.method == "ols" else (None, None)
        return Fit(
            coefficients=coefficients,
            intercepts=intercepts,
            alpha=alpha,
            l1_ratio=l1_ratio,
            relax=relax,
            kkt_residual=float(residuals[0]),
            converged=bool(residuals[0] <= max(CERTIFIED, config.tol or 0.0, attainable)),
            degrees_of_freedom=sum(sizes) / len(sizes) + config.intercept,
            summary=self.summary(),
            rank=rank,
            condition=condition,
        )

    def folds_together(self, problems: FoldProblems, points: Points) -> int:
        """Wide folds share each screening product."""
        problem, screens = self.problem, not self.config.is_smooth(points.l1_ratio)
        if not (screens and isinstance(problem, WideProblem) and problems.shared):
            return 1
        _ = problem.screen.singles  # Made here, it is made once and on every core.
        each_thread = -(-(len(problems.folds) + 1) // problems.plan.threads)
        return min(each_thread, max(WIDE_TOGETHER // problem.outputs, 1))

    def leave_one_out(self, points: Points) -> tuple[ScaledPath, ValidationCurve]:
        spectrum, strengths = self._spectrum(points)
        curve = leave_one_out.curve(self.problem, spectrum, strengths)
        return deferred(points.alphas, spectrum), curve

    def leave_one_out_predictions(self, point: Points, chosen: Mask | None) -> Floats:
        spectrum, [strength] = self._spectrum(point)
        return leave_one_out.predictions(self.problem, spectrum, float(strength), chosen)

    def _paths(self, objectives: Sequence[Self], points: Points) -> list[list[ScaledPath]]:
        problems = [objective.problem for objective in objectives]
        paths = solve_paths(problems, self.config, points.alphas, points.l1_ratio)
        return [
            relaxed(problem, self.config, path)
            for problem, path in zip(problems, paths, strict=True)
        ]

    def _subproblems(self, alphas: Floats, l1_ratio: float) -> list[Subproblem]:
        return subproblems_of(self.problem, self.config, alphas, l1_ratio)

    def _spectrum(self, points: Points) -> tuple[Spectrum, Floats]:
        if not has_spectrum(self.problem):
            raise Unsolvable(
                "This sparse table is too large for exact leave-one-out. Give a number of folds."
            )
        first = self._subproblems(points.alphas, points.l1_ratio)[0]
        strengths = first.strengths[:, 1]
        return decompose(self.problem, first.penalty.l2, strengths), strengths

    def _is_a_minimum(self, relax: float) -> bool:
        """Whether a point minimises the objective on its terms, so that refining it is sound."""
        return relax == 1 and self.config.max_iter is None

    def _rank(self, chosen: ScaledPath) -> tuple[int | None, float | None]:
        """The rank and the condition number of the terms."""
        if chosen.spectrum:
            values = chosen.spectrum.values
            return len(values), float(np.sqrt(values[-1] / values[0]))
        if chosen.factor is None and isinstance(self.problem, SparseProblem):
            return None, None
        factor = chosen.factor or factorise(self.problem, self.scaling.varying)
        return len(factor.basic), factor.condition
