"""Solving every fold, on threads, and judging each on the rows that it held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, zip_longest

import numpy as np

from solvers.arrays import Floats
from solvers.layouts import WIDE_TOGETHER
from solvers.problem import GramProblem, Problem, WideProblem
from solvers.recipe import Progress
from solvers.results import Curve
from solvers.study import Fold, Study
from solvers.threads import on_threads
from solvers.tracing import Trace
from solvers.validation import for_new_rows, mean_squared_errors

FEW_TERMS = 50  # so few that a fold is solved sooner than it is handed to a thread

# For each problem, one or more traces.
Solve = Callable[[Sequence[Problem]], list[list[Trace]]]
Task = Callable[[], Fold] | None  # None stands for all the rows


@dataclass(frozen=True)
class CrossValidator:
    study: Study
    categories: Sequence[slice]
    progress: Progress

    def with_whole(self, solve: Solve, screens: bool) -> list[tuple[Trace, Curve | None]]:
        """The traces of all the rows, solved alongside the folds, each with its curve."""
        whole, *errors = self._run(solve, [None, *self.study.folds], screens)
        curves = [_curve(own) for own in zip(*errors, strict=True)]
        return list(zip_longest(whole, curves))

    def curve(self, solve: Solve) -> Curve:
        return _curve([errors for [errors] in self._run(solve, [*self.study.folds], False)])

    def _run(self, solve: Solve, tasks: list[Task], screens: bool) -> list[list]:
        """The traces for all the rows; for a fold, only their errors, so that it can be freed."""
        whole, finished, size = self.study.whole, count(1), 1
        threads = self.study.plan.threads
        if screens and isinstance(whole, WideProblem) and self.study.shared:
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

    def _errors(self, fold: Fold, trace: Trace) -> Floats:
        scaling = fold.problem.scaling
        terms, coefficients = for_new_rows(scaling, self.categories, trace.terms, trace.b)
        return mean_squared_errors(scaling, terms, coefficients, fold.moments, fold.held_out)


def _curve(by_fold: Sequence[Floats]) -> Curve:
    errors = np.array(by_fold)
    mean = errors.mean(axis=0)
    unit = np.where(mean > 0, mean, 1.0)  # Squaring an error could overflow.
    spread = np.sqrt(np.square((errors - mean) / unit).sum(axis=0) / max(len(errors) - 1, 1))
    return Curve(mean, spread * unit / np.sqrt(len(errors)))
