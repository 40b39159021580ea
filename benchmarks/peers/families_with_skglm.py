"""skglm's solvers, warm-started down a path."""

import numpy as np
from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

from benchmarks.peers.family_folds import ways_to_validate
from benchmarks.peers.task import DELTA, Answer, Settings, Task

_DATAFITS = {"binomial": "Logistic", "poisson": "Poisson", "gamma": "Gamma", "cox": "Cox"}


def settings(task: Task) -> Settings:
    if task.family == "huber":
        return {"AndersonCD": _huber}
    _path(task.corner())  # Compiled here, the code is inherited by every fork.
    return ways_to_validate(_path, task)


def _path(task: Task) -> tuple[np.ndarray, np.ndarray]:
    y = task.y if task.event is None else np.column_stack([task.y, task.event])
    solver = solvers.ProxNewton(fit_intercept=task.event is None, warm_start=True)
    datafit = getattr(datafits, _DATAFITS[str(task.family)])()
    model, path, intercepts = GeneralizedLinearEstimator(datafit, penalties.L1(1.0), solver), [], []
    for alpha in task.alphas:
        model.penalty = penalties.L1(alpha)
        model.fit(task.x, y)
        path.append(model.coef_.reshape(1, -1).copy())
        intercepts.append(np.ravel(model.intercept_))
    return np.array(path), np.array(intercepts)


def _huber(task: Task) -> Answer:
    solver = solvers.AndersonCD(fit_intercept=True)
    model = GeneralizedLinearEstimator(datafits.Huber(DELTA), penalties.L1(0.0), solver)
    return model.fit(task.x, task.y).coef_, 0.0
