"""Cross-validation by deviance, for libraries that offer only a path."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from benchmarks.peers.folds import run_folds
from benchmarks.peers.task import Answer, Settings, Task

# Gives the coefficients, (alphas, outputs, terms), and the intercepts, (alphas, outputs).
PathSolver = Callable[[Task], tuple[np.ndarray, np.ndarray]]

_QUICKER_THAN_A_FORK = 10**6  # cells


def ways_to_validate(solve: PathSolver, task: Task) -> Settings:
    ways: Settings = {"parallel folds": partial(_cross_validate, solve, forked=True)}
    if task.x.shape[0] * task.x.shape[1] < _QUICKER_THAN_A_FORK:
        ways = {"serial folds": partial(_cross_validate, solve, forked=False)} | ways
    return ways


def _cross_validate(solve: PathSolver, task: Task, forked: bool) -> Answer:
    errors = run_folds([partial(_losses, solve, task, *split) for split in task.splits()], forked)
    shortest = min(map(len, errors))
    alphas = task.alphas[: np.mean([each[:shortest] for each in errors], axis=0).argmin() + 1]
    return solve(replace(task, alphas=alphas))[0][-1], alphas[-1]


def _losses(solve: PathSolver, task: Task, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Each differs from the held-out deviance by a constant and a factor."""
    (path, intercepts), held_out = solve(task.take(train)), task.take(test)
    eta = (held_out.x @ path.reshape(-1, path.shape[2]).T).reshape(len(test), *path.shape[:2])
    eta, y = eta + intercepts, held_out.y[:, None]
    if task.family == "multinomial":
        chosen = eta[np.arange(len(test)), :, held_out.y.astype(int)]
        return (special.logsumexp(eta, axis=2) - chosen).mean(axis=0)
    eta = eta[..., 0]
    if held_out.event is not None:
        order = np.argsort(-held_out.y)
        at_risk = np.log(np.cumsum(np.exp(eta[order]), axis=0))
        return held_out.event[order] @ (at_risk - eta[order]) / len(test)
    if task.family == "gamma":
        return (y * np.exp(-eta) + eta).mean(axis=0)
    return ((np.logaddexp(0, eta) if task.family == "binomial" else np.exp(eta)) - y * eta).mean(0)
