"""skglm's paths. Its Gram solver is left out: it forms the Gram matrix anew at each alpha."""

from functools import partial

import numpy as np
from skglm import ElasticNet, Lasso

from benchmarks.peers.folds import cross_validate
from benchmarks.peers.task import Settings, Task

_QUICKER_THAN_A_FORK = 10**6  # cells


def settings(task: Task) -> Settings:
    ways: Settings = {"parallel folds": partial(cross_validate, _path, forked=True)}
    if task.x.size < _QUICKER_THAN_A_FORK:
        ways["serial folds"] = partial(cross_validate, _path, forked=False)
    # Compiled here, the code is inherited by every fork.
    _path(np.asfortranarray(task.x[:100, :10]), task.y[:100], task.alphas, task.l1_ratio)
    return ways


def _path(x: np.ndarray, y: np.ndarray, alphas: np.ndarray, l1_ratio: float) -> np.ndarray:
    model = Lasso() if l1_ratio == 1 else ElasticNet(l1_ratio=l1_ratio)
    return model.set_params(fit_intercept=False).path(x, y, alphas)[1].T
