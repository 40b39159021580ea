"""One fitting problem, the same for every side, and the check of each side's answer."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import KFold

from benchmarks.data import deviations, names
from benchmarks.peers.task import Task
from solvers import Floats

FOLDS, ALPHAS = 5, 100


def make_task(kind: str, x: Any, y: Floats, seed: int) -> Task:
    """Standardised arrays, with the folds and the grid."""
    rows = len(y)
    x = x @ sp.diags_array(1 / deviations(x)) if sp.issparse(x) else (x - x.mean(0)) / deviations(x)
    # glmnet rescales the target, which changes an elastic net's objective unless it has variance 1.
    y = (y - y.mean()) / y.std()
    if "classifier" in kind:
        y = np.where(y > 0, 1.0, -1.0)
    folds = np.empty(rows, np.int8)
    for fold, (_, held_out) in enumerate(KFold(FOLDS, shuffle=True, random_state=seed).split(y)):
        folds[held_out] = fold
    l1_ratio = l1_ratio_of(kind)
    if l1_ratio:
        top = np.abs(x.T @ y).max() / rows / l1_ratio
        grid = top * np.geomspace(1, 1e-2 if x.shape[1] >= rows else 1e-3, ALPHAS)
    else:
        grid = np.geomspace(1e6, 1e-2, ALPHAS)
    single = {"ridge": 1.0, "lasso": grid[ALPHAS // 2]}.get(kind, 0.0)
    return Task(kind, x, y, folds, grid if kind.endswith("-cv") else np.array([single]), l1_ratio)


def l1_ratio_of(kind: str) -> float:
    return {"lasso": 1.0, "lars": 1.0, "elastic-net": 0.5}.get(kind.removesuffix("-cv"), 0.0)


def kkt_error(kind: str, x: Any, y: Floats, coefficients: Floats, alpha: float) -> float:
    """The largest violation of the optimality conditions, over the largest gradient at zero.

    It is computed from the rows, on standardised columns, and shares no code with the solvers.
    """
    rows, scale, l1_ratio = len(y), deviations(x), l1_ratio_of(kind)
    l1, l2 = (alpha * l1_ratio, alpha * (1 - l1_ratio)) if l1_ratio else (0.0, alpha / rows)

    def pull(residuals: Floats) -> Floats:
        return x.T @ (residuals - residuals.mean()) / rows / scale

    slack = pull(y - x @ coefficients) - l2 * coefficients * scale
    violations = np.where(
        coefficients == 0, np.abs(slack) - l1, np.abs(slack - l1 * np.sign(coefficients))
    )
    return float(max(violations.max(), 0.0) / np.abs(pull(y)).max())


def model_error(kind: str, x: Any, y: Floats, model: dict[str, Any]) -> float:
    """The KKT error of a model as a service describes it."""
    coefficients = np.array([model["coefficients"].get(name, 0.0) for name in names(x.shape[1])])
    return kkt_error(kind, x, y, coefficients, model["alpha"])
