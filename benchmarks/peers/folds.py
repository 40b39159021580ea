"""Cross-validation on given folds, for libraries that offer only a path."""

import multiprocessing
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from benchmarks.peers.task import Answer, Task

# Centred x, centred y, alphas and l1_ratio, to coefficients with one row an alpha.
PathSolver = Callable[[np.ndarray, np.ndarray, np.ndarray, float], Any]

_inherited: list[Callable[[], np.ndarray]] = []


def cross_validate(solve: PathSolver, task: Task, forked: bool) -> Answer:
    errors = run_folds([partial(_errors, solve, task, *split) for split in task.splits()], forked)
    alphas = task.alphas[: np.mean(errors, axis=0).argmin() + 1]
    return solve(task.x, task.y, alphas, task.l1_ratio)[-1], alphas[-1]


def run_folds(calls: Sequence[Callable[[], np.ndarray]], forked: bool) -> list[np.ndarray]:
    """Forked processes inherit the arrays and the compiled code, so they start at little cost."""
    if not forked:
        return [call() for call in calls]
    _inherited[:] = calls
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(cpu_count()) as pool:
        return pool.map(_run, range(len(calls)), chunksize=1)


def _run(fold: int) -> np.ndarray:
    return _inherited[fold]()


def _errors(solve: PathSolver, task: Task, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    x, y = task.x.T.take(train, axis=1).T, task.y[train]
    centre = x.mean(0)
    x -= centre
    path = solve(x, y - y.mean(), task.alphas, task.l1_ratio)
    predictions = path @ (task.x[test] - centre).T + y.mean()
    return ((predictions - task.y[test]) ** 2).mean(1)
