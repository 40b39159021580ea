"""glum's estimators."""

from functools import partial

import glum
import numpy as np
from joblib import cpu_count

from benchmarks.peers.task import POWER, Answer, Settings, Task


def settings(task: Task) -> Settings:
    if task.kind == "ridge":
        return {"defaults": _ridge}
    return {f"n_jobs={jobs}": partial(_cross_validate, jobs) for jobs in (1, cpu_count())}


def _ridge(task: Task) -> Answer:
    alpha = task.alphas[0]
    model = glum.GeneralizedLinearRegressor(
        family=task.family, alpha=alpha / len(task.y), l1_ratio=0
    )
    return model.fit(task.x, task.y).coef_, alpha


def _cross_validate(jobs: int, task: Task) -> Answer:
    family = glum.TweedieDistribution(POWER) if task.family == "tweedie" else task.family
    link = "logit" if task.family == "binomial" else "log"
    model = glum.GeneralizedLinearRegressorCV(
        family=family,
        link=link,
        l1_ratio=1,
        alphas=np.array(task.alphas),
        cv=task.splits(),
        n_jobs=jobs,
    ).fit(task.x, task.y)
    return model.coef_, model.alpha_
