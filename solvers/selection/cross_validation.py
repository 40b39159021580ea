"""Solving every fold, on threads, and judging each on the rows that it held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from solvers.arrays import Floats
from solvers.config import Progress
from solvers.objectives.objective import Objective, Solved
from solvers.quadratic.fold_problems import FoldProblems
from solvers.quadratic.path import ScaledPath
from solvers.results import Points, ValidationCurve
from solvers.threads import on_threads


@dataclass(frozen=True)
class CrossValidator:
    objective: Objective  # on all the rows
    problems: FoldProblems
    progress: Progress

    def run(self, points: Points, whole: bool) -> tuple[list[ScaledPath], list[ValidationCurve]]:
        """The folds' curves, and with `whole` the paths of all the rows, solved alongside them."""
        size, finished = self.objective.folds_together(self.problems, points), count(1)
        starts = range(-whole, len(self.problems.folds), size)  # −1 stands for all the rows

        def work(start: int) -> Solved:
            folds = range(len(self.problems.folds))[max(start, 0) : start + size]
            solved = self.objective.solve_folds(self.problems, folds, points, start < 0)
            self.progress(next(finished) / len(starts))
            return solved

        calls = [partial(work, start) for start in starts]
        results = list(on_threads(calls, self.problems.plan.threads))
        by_fold = [losses for solved in results for losses in solved.losses]
        constants = np.array([each for solved in results for each in solved.constants] or [0.0])
        curves = [_curve(losses, constants) for losses in zip(*by_fold, strict=True)]
        return results[0].paths, curves


def _curve(by_fold: Sequence[Floats], constants: Floats) -> ValidationCurve:
    """A fold that could not be judged at all has only NaN, and is left out."""
    errors = np.array(by_fold) - (constants - constants.mean())[:, None]
    if (judged := ~np.isnan(errors).all(axis=1)).any():
        errors = errors[judged]
    mean = errors.mean(axis=0)
    unit = np.where(mean > 0, mean, 1.0)  # Squaring an error could overflow.
    spread = np.sqrt(np.square((errors - mean) / unit).sum(axis=0) / max(len(errors) - 1, 1))
    return ValidationCurve(mean, spread * unit / np.sqrt(len(errors)))
