"""The families' solvers beside the libraries, on arrays in memory."""

from functools import partial

import numpy as np

from benchmarks.data import SHAPES, SQUARE, TALL, Shape
from benchmarks.family_tasks import family_kkt_error, family_task
from benchmarks.figures import Line, against_fastest
from benchmarks.libraries import libraries
from benchmarks.peers.task import CLASSES, DELTA, POWER, Answer, Task
from benchmarks.run import Cases, Run
from benchmarks.tasks import FOLDS
from benchmarks.timing import local, race
from solvers import FitConfig, Folds, fit, fit_path, rows_of
from solvers.families import FAMILIES

PATH_TARGETS = {"small": 10, "tall": 10, "square": 5, "wide": 15}
POLICIES, MEDIUM, ROBUST = Shape(500_000, 248, 0), Shape(10_000, 100, 10), Shape(100_000, 50, 10)
# The peers that fit each family, the likely fastest first.
PEERS = {
    "binomial": ("glmnet", "adelie", "glum", "skglm", "scikit-learn"),
    "poisson": ("glmnet", "adelie", "glum", "skglm"),
    "tweedie": ("glum",),
    "multinomial": ("glmnet", "adelie", "scikit-learn"),
    "gamma": ("glum", "glmnet", "skglm"),
    "cox": ("adelie", "glmnet", "skglm"),
    "huber": ("scikit-learn", "skglm"),
    "quantile": ("quantreg", "scikit-learn"),
    "gaussian": ("adelie",),
}


def cases(run: Run) -> Cases:
    row = partial(partial, _row, run)
    for family in ("binomial", "poisson"):
        for name, shape in SHAPES.items():
            yield (
                f"{family} lasso-cv, {name} {shape}",
                row("lasso-cv", family, shape, PATH_TARGETS[name]),
            )
    yield f"binomial ridge, tall {TALL}", row("ridge", "binomial", TALL, 10)
    for family in ("tweedie", "poisson"):
        yield f"{family} lasso-cv, insurance {POLICIES}", row("lasso-cv", family, POLICIES, 5)
    for family in ("multinomial", "gamma", "cox"):
        yield f"{family} lasso-cv, {MEDIUM}", row("lasso-cv", family, MEDIUM, 3)
    for family in ("quantile", "huber"):
        yield f"{family} glm, {ROBUST}", row("glm", family, ROBUST, 3)
    yield f"group-lasso path, square {SQUARE}", row("group-lasso", "gaussian", SQUARE, 3)


def _row(run: Run, kind: str, family: str, shape: Shape, target: float) -> list[Line]:
    task = family_task(kind, family, shape.scaled(run.scale), run.seed, shape == POLICIES)
    check, peers = partial(family_kkt_error, task), PEERS[family]
    if kind == "ridge":
        peers = ("scikit-learn", "glum", "glmnet")
    elif shape == POLICIES:
        peers = tuple(peer for peer in peers if peer != "skglm")  # It has no sparse Poisson.
    with libraries(peers, task, run, check) as sides:
        sides["Riata"] = local(partial(_fit, task), lambda answer: check(*answer))
        figures = race(sides, run.repeats)
    return against_fastest(figures.pop("Riata"), figures, target)


def _fit(task: Task) -> Answer:
    y = np.eye(CLASSES)[task.y.astype(int)] if task.outputs > 1 else task.y
    rows, alphas = rows_of(task.x, y, event=task.event), tuple(task.alphas.tolist())
    if task.kind == "group-lasso":
        path = fit_path(rows, FitConfig("elastic-net", alphas, groups=task.groups))
        return path.coefficients[-1], alphas[-1]
    assert task.family is not None
    parameter = {"tweedie": POWER, "huber": DELTA, "quantile": 0.5}.get(task.family, 0.0)
    family = FAMILIES[task.family](parameter)
    if task.kind == "lasso-cv":
        # As in the service, the path's other points are certified only when they are asked for.
        config = FitConfig("elastic-net", alphas, family=family)
        found = fit(rows, config, Folds(task.folds, FOLDS), path_limit=0)
    else:
        found = fit(
            rows, FitConfig("ridge" if task.kind == "ridge" else "ols", alphas, family=family)
        )
    return found.coefficients, found.alpha or 0.0
