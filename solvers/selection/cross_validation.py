"""Solving every fold, on threads, and judging each on the rows that it held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, zip_longest

import numpy as np

from solvers.arrays import Floats
from solvers.config import Progress
from solvers.quadratic.fold_problems import Fold, FoldProblems
from solvers.quadratic.layouts import WIDE_TOGETHER
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.problem import GramProblem, Problem, WideProblem
from solvers.quadratic.squared_errors import for_new_rows, mean_squared_errors
from solvers.results import ValidationCurve
from solvers.threads import on_threads

FEW_TERMS = 50  # so few that a fold is solved sooner than it is handed to a thread

# For each problem, one or more traces.
Solve = Callable[[Sequence[Problem]], list[list[ScaledPath]]]
Task = Callable[[], Fold] | None  # None stands for all the rows


@dataclass(frozen=True)
class CrossValidator:
    fold_problems: FoldProblems
    categories: Sequence[slice]
    progress: Progress

    def with_whole(
        self, solve: Solve, screens: bool
    ) -> list[tuple[ScaledPath, ValidationCurve | None]]:
        """The traces of all the rows, solved alongside the folds, each with its curve."""
        whole, *errors = self._run(solve, [None, *self.fold_problems.folds], screens)
        curves = [_curve(own) for own in zip(*errors, strict=True)]
        return list(zip_longest(whole, curves))

    def curve(self, solve: Solve) -> ValidationCurve:
        return _curve([errors for [errors] in self._run(solve, [*self.fold_problems.folds], False)])

    def _run(self, solve: Solve, tasks: list[Task], screens: bool) -> list[list]:
        """The traces for all the rows; for a fold, only their errors, so that it can be freed."""
        whole, finished, size = self.fold_problems.whole, count(1), 1
        threads = self.fold_problems.plan.threads
        if screens and isinstance(whole, WideProblem) and self.fold_problems.shared:
            size = min(-(-len(tasks) // threads), max(WIDE_TOGETHER // whole.outputs, 1))
            _ = whole.screen.singles  # Made here, it is made once and on every core.
        groups = [tasks[at : at + size] for at in range(0, len(tasks), size)]

        def work(group: list[Task]) -> list[list]:
            folds = [build() if build else None for build in group]
            solved = solve([fold.problem if fold else whole for fold in folds])
            self.progress(next(finished) / len(groups))
            return [
                [self._errors(fold, trace) for trace in own] if fold else own
                for fold, own in zip(folds, solved, strict=True)
            ]

        if isinstance(whole, GramProblem) and whole.terms <= FEW_TERMS:
            return [own for group in groups for own in work(group)]
        results = on_threads([partial(work, group) for group in groups], threads)
        return [own for group in results for own in group]

    def _errors(self, fold: Fold, trace: ScaledPath) -> Floats:
        scaling = fold.problem.scaling
        terms, coefficients = for_new_rows(scaling, self.categories, trace.terms, trace.b)
        return mean_squared_errors(scaling, terms, coefficients, fold.moments, fold.held_out)


def _curve(by_fold: Sequence[Floats]) -> ValidationCurve:
    errors = np.array(by_fold)
    mean = errors.mean(axis=0)
    unit = np.where(mean > 0, mean, 1.0)  # Squaring an error could overflow.
    spread = np.sqrt(np.square((errors - mean) / unit).sum(axis=0) / max(len(errors) - 1, 1))
    return ValidationCurve(mean, spread * unit / np.sqrt(len(errors)))
