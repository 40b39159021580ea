"""What search, cross-validation and finishing know of a loss and its solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.config import FitConfig
from solvers.data.rows import Block
from solvers.data.scaling import Scaling, chunks
from solvers.errors import Unsolvable
from solvers.objectives.metrics import held_out_errors
from solvers.quadratic.fold_problems import FoldProblems, HeldOut
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.problem import GramProblem, Problem
from solvers.results import Fit, Points, Summary, ValidationCurve


@dataclass(frozen=True)
class Solved:
    """The paths of all the rows, if they were asked for, and each fold's losses along its own."""

    paths: list[ScaledPath]
    losses: list[list[Floats]]  # by fold, and then by path
    constants: Sequence[float] = ()  # by fold; see `Objective.loss_constant`


class Objective(ABC):
    """A penalised loss on one set of training rows."""

    certifies_cheaply = True  # if not, a fit leaves its path out unless that is insisted on

    def __init__(self, problem: Problem, config: FitConfig) -> None:
        self.problem, self.config, self.scaling = problem, config, problem.scaling

    @abstractmethod
    def alpha_range(self, l1_ratio: float) -> tuple[float, float]:
        """The largest and the smallest alpha of an automatic grid."""

    @abstractmethod
    def path(self, points: Points) -> list[ScaledPath]:
        """The optimum at each point: one path for each of the config's `relax` shares."""

    @abstractmethod
    def loss(self, path: ScaledPath, held_out: HeldOut | None = None) -> Floats:
        """The mean loss at each point, on the training rows unless others are given."""

    @abstractmethod
    def certified(self, path: ScaledPath, l1_ratio: float) -> ScaledPath:
        """The path to full accuracy, with the KKT residual of the gradient at each point."""

    @abstractmethod
    def fit_at(self, path: ScaledPath, point: int, l1_ratio: float, relax: float) -> Fit:
        """One point of a path as a finished model, refined to its last digits."""

    def certified_path(self, points: Points) -> ScaledPath:
        """The optimum at each point to full accuracy, where no rougher path is at hand."""
        return self.certified(self.path(points)[0], points.l1_ratio)

    def on(self, problem: Problem) -> Self:
        """Gives the same loss and penalty on other rows."""
        return type(self)(problem, self.config)

    def folds_together(self, problems: FoldProblems, points: Points) -> int:
        """How many folds one call of `solve_folds` should take, so that they share work."""
        return 1

    def solve_folds(
        self, problems: FoldProblems, folds: Sequence[int], points: Points, whole: bool
    ) -> Solved:
        """Solve some folds, and with `whole` all the rows too. A fold keeps only its losses."""
        built = [problems.folds[fold]() for fold in folds]
        objectives = [self.on(fold.problem) for fold in built]
        paths = self._paths([self] * whole + objectives, points)
        losses = [
            [objective.validation_error(path, fold.held_out) for path in fold_paths]
            for fold, objective, fold_paths in zip(built, objectives, paths[whole:], strict=True)
        ]
        constants = [self.loss_constant(fold.held_out) for fold in built]
        return Solved(paths[0] if whole else [], losses, constants)

    def loss_constant(self, held_out: HeldOut) -> float:
        """The part of a fold's loss that depends on its rows alone, and so ranks no model."""
        return 0.0

    def validation_error(self, path: ScaledPath, held_out: HeldOut) -> Floats:
        """The config's metric at each point. Less is better."""
        if self.config.metric == "deviance":
            return self.loss(path, held_out)
        path = path.solved(self.problem, self.config)
        return held_out_errors(
            self.config, held_out.rows(), len(path.alphas), lambda at: self.predictor(path.take(at))
        )

    def leave_one_out(self, points: Points) -> tuple[ScaledPath, ValidationCurve]:
        raise Unsolvable("Only ridge has an exact leave-one-out. Give a number of folds.")

    def intercepts(self, path: ScaledPath) -> Floats:
        """(points, outputs): the linear predictor at the centre of the terms."""
        centre = self.scaling.means[self.scaling.terms :] * self.scaling.intercept
        return np.broadcast_to(centre, path.b.shape[:2])

    def predictor(self, path: ScaledPath) -> Callable[[Block], Floats]:
        """A picklable function from any rows to their (rows, points, outputs) linear predictors."""
        model = self.scaling.for_new_rows(self.problem.categories, path.terms, path.b)
        return partial(_predict, self.scaling, *model, self.intercepts(path))

    def in_data_units(self, terms: Indices, b: Floats) -> Floats:
        """A coefficient at its bound equals it, whatever the rounding."""
        norm = self.scaling.norm[terms]
        with np.errstate(over="ignore"):
            coefficients = b / norm
            for bounds, keep in ((self.config.lower, np.maximum), (self.config.upper, np.minimum)):
                if bounds is not None:
                    bound = bounds[terms]
                    coefficients = np.where(b == bound * norm, bound, keep(coefficients, bound))
        return coefficients

    def intercepts_at_zero(self, path: ScaledPath, coefficients: Floats) -> Floats:
        """The intercepts that go with the path's coefficients in the data's units."""
        shift = coefficients @ self.scaling.means[path.terms] if self.scaling.intercept else 0.0
        return self.intercepts(path) - shift

    def summary(self) -> Summary:
        problem, moments, terms = self.problem, self.scaling.moments, self.scaling.terms
        between = moments.correlation[:terms, :terms] if isinstance(problem, GramProblem) else None
        with_target = moments.correlation[-problem.outputs :, :terms].T
        return Summary(moments.weight, self.scaling.means, moments.deviation, with_target, between)

    def _paths(self, objectives: Sequence[Self], points: Points) -> list[list[ScaledPath]]:
        return [objective.path(points) for objective in objectives]


def _predict(
    scaling: Scaling, terms: Indices, coefficients: Floats, intercepts: Floats, block: Block
) -> Floats:
    matrix = coefficients.reshape(intercepts.size, len(terms)).T
    pieces = chunks(block, block.dense.shape[1])
    products = np.concatenate([scaling.centred_product(piece, terms, matrix) for piece in pieces])
    return products.reshape(-1, *intercepts.shape) + intercepts
