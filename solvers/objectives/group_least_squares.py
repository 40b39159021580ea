"""Squared error under the group lasso."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.groups.path import follow_path
from solvers.groups.penalty import GroupPenalty, grouped
from solvers.kernels.group_descent import minimise_path
from solvers.kernels.groups import HISTORY, extrapolate
from solvers.kernels.warm_starts import warm_start_alphas
from solvers.newton.penalty import PointPenalty
from solvers.newton.working_set import MAX_COEFFICIENTS
from solvers.objectives.least_squares import LeastSquares
from solvers.quadratic.alpha_range import lasso_range
from solvers.quadratic.fold_problems import FoldProblems
from solvers.quadratic.path import ScaledPath, alpha_max, joined, relaxed
from solvers.quadratic.problem import Problem, WideProblem
from solvers.quadratic.subproblem import CERTIFIED, Solution, Subproblem, assembled
from solvers.results import Fit, Points

WARM_START, FOLD_TOLERANCE, PATH_TOLERANCE, FIT_TOLERANCE = 1e-4, 1e-7, 2e-10, 1e-14


class GroupLeastSquares(LeastSquares):
    """Each output is solved apart from the others. With no l1 part it is plain ridge."""

    tolerance = PATH_TOLERANCE

    def on(self, problem: Problem) -> Self:
        fold = super().on(problem)
        fold.tolerance = FOLD_TOLERANCE
        return fold

    def alpha_range(self, l1_ratio: float) -> tuple[float, float]:
        if not l1_ratio:
            return super().alpha_range(l1_ratio)
        top = max(output.penalty.entry_strengths(*output.start).max() for output in self._outputs)
        return lasso_range(self.problem, float(top) / l1_ratio)

    def path(self, points: Points) -> list[ScaledPath]:
        strengths = self._strengths(points.alphas, points.l1_ratio)
        if not strengths[:, 0].any():
            return super().path(points)
        solutions = [output.path(strengths, self.tolerance) for output in self._outputs]
        return relaxed(self.problem, self.config, joined(points.alphas, solutions))

    def fit_at(self, path: ScaledPath, point: int, l1_ratio: float, relax: float) -> Fit:
        chosen, terms = path.take(slice(point, point + 1)), np.arange(self.problem.terms)
        [strengths] = self._strengths(chosen.alphas, l1_ratio)
        if not strengths[0]:
            return super().fit_at(path, point, l1_ratio, relax)
        assert chosen.kkt_residuals is not None
        b, residual = chosen.on(terms)[0].copy(), float(chosen.kkt_residuals[0])
        if relax == 1:
            pairs = zip(self._outputs, b, strict=True)
            residual = max(output.refine(strengths, row) for output, row in pairs)
        sizes = [output.size(strengths, row) for output, row in zip(self._outputs, b, strict=True)]
        size = relax * np.mean(sizes) + (1 - relax) * np.count_nonzero(b) / len(b)
        chosen, coefficients = replace(chosen, terms=terms, b=b[None]), self.in_data_units(terms, b)
        return Fit(
            coefficients=coefficients,
            intercepts=self.intercepts_at_zero(chosen, coefficients)[0],
            alpha=float(chosen.alphas[0]),
            l1_ratio=l1_ratio,
            relax=relax,
            kkt_residual=residual,
            converged=residual <= CERTIFIED,
            degrees_of_freedom=float(size) + self.config.intercept,
            summary=self.summary(),
        )

    def folds_together(self, problems: FoldProblems, points: Points) -> int:
        return 1

    def _paths(self, objectives: Sequence[Self], points: Points) -> list[list[ScaledPath]]:
        return [objective.path(points) for objective in objectives]

    def _strengths(self, alphas: Floats, l1_ratio: float) -> Floats:
        return self._subproblems(alphas, l1_ratio)[0].strengths

    @cached_property
    def _outputs(self) -> list["_Output"]:
        subproblems = self._subproblems(np.zeros(1), 1.0)
        penalty = grouped(PointPenalty(subproblems[0].penalty, 1), self.config)
        return [_Output(subproblem, penalty) for subproblem in subproblems]


class _Output:
    """Solves one output. Its KKT residual holds in both the reported and the solvers' units."""

    def __init__(self, subproblem: Subproblem, penalty: GroupPenalty) -> None:
        self.problem, self.linear = problem, linear = subproblem.problem, subproblem.linear
        b = alpha_max(subproblem)[0]
        self.start = linear - problem.product(b[None])[0] if b.any() else linear, b
        reported = penalty.weights.certificate_scale / subproblem.gradient_scale
        scale = np.maximum(reported, 1 / (np.abs(linear).max() or 1.0))
        penalty = penalty.changed(certificate_scale=scale)
        self.penalty = penalty.holding(problem.scaling.spread[: problem.terms] == 0, b)

    def path(self, strengths: Floats, tolerance: float) -> Solution:
        gradient, b = self.start
        ladder, wanted = warm_start_alphas(strengths, gradient, self.penalty.weights.l1)
        targets = np.column_stack([ladder, np.full(len(ladder), WARM_START)])
        targets[wanted, 2] = tolerance
        pieces, residuals = follow_path(self.penalty, b, gradient, targets, self._solve)
        return assembled([(terms, b[:, 0]) for terms, b in pieces], residuals).take(wanted)

    def refine(self, strengths: Floats, b: Floats) -> float:
        """Take `b` to its last digits, and return its KKT residual."""
        terms = np.flatnonzero(b)
        trail = np.tile(b[terms], (HISTORY + 1, 1))
        targets = np.tile(np.append(strengths, FIT_TOLERANCE), (HISTORY + 1, 1))
        [gradient], b[terms] = self._solve(terms, trail, targets), trail[-1]
        return self.penalty.at(*strengths).violations(gradient, b)[1]

    def size(self, strengths: Floats, b: Floats) -> float:
        terms, penalty = np.flatnonzero(b), self.penalty.at(*strengths)
        if not 0 < len(terms) <= MAX_COEFFICIENTS:
            return penalty.uncorrelated_size(1.0, b)
        return penalty.on(terms).degrees_of_freedom(self.problem.gram(terms), b[terms])

    def _solve(self, terms: Indices, b: Floats, targets: Floats) -> Floats:
        if not len(terms):
            return np.tile(self.linear, (len(b) - HISTORY, 1))
        penalty, linear = self.penalty.on(terms), self.linear[terms]
        targets = targets * [1, 1, 0.5 / self.penalty.weights.certificate_scale.max()]
        if len(terms) <= MAX_COEFFICIENTS:
            gram = self.problem.gram(terms)
            singles = gram.astype(np.float32)
            minimise_path(gram, singles, linear, penalty.weights, penalty.partition, targets, b)
        else:
            times = partial(self._times, terms)
            for row, (l1, l2, tolerance) in enumerate(targets[HISTORY:], HISTORY):
                extrapolate(b, targets, row, penalty.weights)
                here, gradient = penalty.at(l1, l2), linear - times(b[row])
                b[row] += here.descent_by_products(times, 1.0, gradient, b[row], tolerance)
        return self.linear - self._products(terms, b[HISTORY:])

    def _times(self, terms: Indices, b: Floats) -> Floats:
        return self._products(terms, b[None])[0, terms]

    def _products(self, terms: Indices, b: Floats) -> Floats:
        """G times rows of coefficients on some terms."""
        problem = self.problem
        if isinstance(problem, WideProblem):
            return problem.transposed_product(b @ problem.design[:, terms].T)
        whole = np.zeros((len(b), problem.terms))
        whole[:, terms] = b
        return problem.product(whole)
