"""scikit-learn's estimators for the families."""

from functools import partial

from joblib import cpu_count
from sklearn import linear_model

from benchmarks.peers.task import BY_ROWS, Answer, Settings, Task


def settings(task: Task) -> Settings:
    if task.kind == "glm":
        return {"defaults": _huber if task.family == "huber" else _median}
    if task.kind == "ridge":
        names = ("newton-cholesky", "lbfgs")
        return {f"{solver}, {BY_ROWS}": partial(_ridge, solver) for solver in names}
    solver = "saga" if task.outputs > 1 else "liblinear"
    return {f"{solver}, {BY_ROWS}": partial(_lasso, solver)}


def _huber(task: Task) -> Answer:
    """It estimates its own scale, so its delta is not quite the others'."""
    return linear_model.HuberRegressor(alpha=0).fit(task.x, task.y).coef_, 0.0


def _median(task: Task) -> Answer:
    model = linear_model.QuantileRegressor(alpha=0, solver="highs-ipm")
    return model.fit(task.x, task.y).coef_, 0.0


def _ridge(solver: str, task: Task) -> Answer:
    model = linear_model.LogisticRegression(C=1 / task.alphas[0], solver=solver)
    return model.fit(task.x, task.y).coef_, task.alphas[0]


def _lasso(solver: str, task: Task) -> Answer:
    model = linear_model.LogisticRegressionCV(
        Cs=1 / (task.alphas * len(task.y)),
        l1_ratios=[1.0],
        cv=task.splits(),
        solver=solver,
        scoring="neg_log_loss",
        n_jobs=cpu_count(),
        use_legacy_attributes=False,
    ).fit(task.x, task.y)
    return model.coef_, 1 / (model.C_ * len(task.y))
