"""scikit-learn's estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import scipy.sparse as sp
from joblib import cpu_count
from sklearn import linear_model
from threadpoolctl import ThreadpoolController

from benchmarks.peers.task import BY_ROWS, Answer, Settings, Task

_THREADS = ThreadpoolController()
_TOO_SMALL_FOR_THREADS = 10**5  # cells


def settings(task: Task) -> Settings:
    grams = [True, False] if task.tall and not sp.issparse(task.x) else [False]
    choices: list[dict[str, Any]]
    if task.kind in ("lasso-cv", "elastic-net-cv"):
        choices = [{"precompute": grams[0], "n_jobs": jobs} for jobs in (cpu_count(), 1)]
    elif task.kind == "lasso":
        choices = [{"precompute": gram} for gram in grams]
    elif task.kind == "ridge":
        solvers = ["sparse_cg", "lsqr"]
        solvers = solvers if sp.issparse(task.x) else ["cholesky", *solvers]
        choices = [{"solver": solver} for solver in solvers]
    elif task.kind == "lars":
        choices = [{"Gram": gram or None} for gram in grams]
    else:
        choices = [{}]
    ways: Settings = {}
    for choice in choices:
        name = ", ".join(f"{key}={value}" for key, value in choice.items()) or "defaults"
        ways[name] = partial(_lars if task.kind == "lars" else _estimate, **choice)
    if not task.l1_ratio and not sp.issparse(task.x):  # The others convert to column order.
        first = next(iter(ways))
        ways[f"{first}, {BY_ROWS}"] = ways[first]
    if task.x.size < _TOO_SMALL_FOR_THREADS:
        ways |= {f"{name}, one BLAS thread": partial(_serially, fit) for name, fit in ways.items()}
    return ways


def _serially(fit: Callable[[Task], Answer], task: Task) -> Answer:
    with _THREADS.limit(limits=1):
        return fit(task)


def _estimate(task: Task, **choice: Any) -> Answer:
    alphas = task.alphas
    model = {
        "ols": lambda: linear_model.LinearRegression(),
        "ridge": lambda: linear_model.Ridge(alphas[0]),
        "lasso": lambda: linear_model.Lasso(alphas[0]),
        "ridge-cv": lambda: linear_model.RidgeCV(alphas),
        "ridge-classifier-cv": lambda: linear_model.RidgeClassifierCV(alphas),
        "lasso-cv": lambda: linear_model.LassoCV(alphas=alphas, cv=task.splits()),
        "elastic-net-cv": lambda: linear_model.ElasticNetCV(
            l1_ratio=task.l1_ratio, alphas=alphas, cv=task.splits()
        ),
    }[task.kind]()
    if task.tol:
        model.set_params(tol=task.tol)
    if "copy_X" in model.get_params():
        model.set_params(copy_X=False)  # Centring in place leaves centred columns as they are.
    # Folds on threads would fight BLAS's own threads for the cores.
    with _THREADS.limit(limits=1 if choice.get("n_jobs", 1) > 1 else None):
        model.set_params(**choice).fit(task.x, task.y)
    return model.coef_.ravel(), getattr(model, "alpha_", alphas[0])


def _lars(task: Task, **choice: Any) -> Answer:
    alphas, _, path = linear_model.lars_path(
        task.x, task.y, method="lasso", max_iter=10 * min(task.x.shape), **choice
    )
    return path[:, -1], alphas[-1]
