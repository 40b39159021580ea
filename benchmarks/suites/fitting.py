"""The solvers beside the libraries, on arrays in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.data import SHAPES, SPARSE, SQUARE, TALL, Shape
from benchmarks.figures import Figure, Line, against_fastest, faster, within
from benchmarks.libraries import LIBRARIES, libraries
from benchmarks.peers.task import Answer, Task
from benchmarks.run import Cases, Run
from benchmarks.tasks import FOLDS, kkt_error, make_task
from benchmarks.timing import Side, local, race
from solvers import (
    CORES,
    FitConfig,
    Floats,
    Folds,
    Validation,
    fit,
    on_threads,
    rows_of,
    serial_blas,
)

STORED_PATH_VALUES = 100_000
SKLEARN, PRODUCT = "scikit-learn", "one matrix product"
CLOSE_FIT = Shape(500_000, 40, 10)
EQUAL_TOL = 1e-8  # With it, scikit-learn's sparse ridge comes near Riata's KKT error.


def cases(run: Run) -> Cases:
    for name, shape in SHAPES.items():
        label = f"{name} {shape}"
        lasso_target, ridge_target = 10 if shape == SQUARE else 20, 30 if shape == TALL else 10
        yield f"lasso-cv, {label}", partial(_path, run, "lasso-cv", shape, lasso_target)
        yield f"elastic-net-cv, {label}", partial(_path, run, "elastic-net-cv", shape, 10)
        for kind, target in ("ridge-cv", ridge_target), ("ridge-classifier-cv", 10), ("lars", 5):
            yield f"{kind}, {label}", partial(_beside_sklearn, run, kind, shape, target)
        for kind in ("ols", "ridge", "lasso"):
            yield f"{kind}, {label}", partial(_single, run, kind, shape)
    yield f"lasso-cv, {SPARSE}", partial(_beside_sklearn, run, "lasso-cv", SPARSE, 3)
    yield f"ridge, {SPARSE}", partial(_sparse_ridge, run)
    yield f"lasso-cv, a nearly perfect fit, {CLOSE_FIT}", partial(_close_fit, run)


def _path(run: Run, kind: str, shape: Shape, target: float) -> list[Line]:
    ours, peers = _measure(run, kind, shape, LIBRARIES, product=shape == TALL)
    floor = peers.pop(PRODUCT, None)
    lines = against_fastest(ours, peers, target)
    return lines + ([within(ours, PRODUCT, floor, 1.5)] if floor else [])


def _sparse_ridge(run: Run) -> list[Line]:
    task = make_task("ridge", *run.arrays(SPARSE), run.seed)
    with (
        libraries([SKLEARN], task, run) as default,
        libraries([SKLEARN], replace(task, tol=EQUAL_TOL), run, longest=80) as tight,
    ):
        sides = {"Riata": fitting_side(task), "default": default[SKLEARN], "tight": tight[SKLEARN]}
        figures = race(sides, run.repeats)
    return [
        faster(figures["Riata"], f"{SKLEARN} at tol {EQUAL_TOL:g}", figures["tight"], 3),
        faster(figures["Riata"], SKLEARN, figures["default"], 1),
    ]


def _close_fit(run: Run) -> list[Line]:
    x, y = run.arrays(CLOSE_FIT)
    exact = x @ np.linalg.lstsq(x[:1000], y[:1000])[0]
    sides: dict[str, Side | Figure] = {}
    for name, target in ("ordinary", y), ("close", exact + 1e-6 * (y - exact)):
        task = make_task("lasso-cv", x, target, run.seed)
        # The grid reaches down to where the error is all but gone.
        sides[name] = fitting_side(
            replace(task, alphas=task.alphas[0] * np.geomspace(1, 1e-7, 100))
        )
    figures = race(sides, run.repeats)
    return [within(figures["close"], "Riata on an ordinary target", figures["ordinary"], 2)]


def _beside_sklearn(run: Run, kind: str, shape: Shape, target: float) -> list[Line]:
    ours, peers = _measure(run, kind, shape, (SKLEARN,))
    return [faster(ours, SKLEARN, peers[SKLEARN], target)]


def _single(run: Run, kind: str, shape: Shape) -> list[Line]:
    """Either of two targets will do, so the second is shown only where the first is missed."""
    ours, peers = _measure(run, kind, shape, (SKLEARN,), product=True)
    if (kind, shape) == ("ols", TALL):
        return [faster(ours, SKLEARN, peers[SKLEARN], 8)]
    first = faster(ours, SKLEARN, peers[SKLEARN], 2)
    if first.met:
        return [first]
    second = within(ours, PRODUCT, peers[PRODUCT], 1.3)
    return [replace(first, target=f"{first.target}, or", met=None), second]


def _measure(
    run: Run, kind: str, shape: Shape, peers: tuple[str, ...], product: bool = False
) -> tuple[Figure, dict[str, Figure]]:
    task = make_task(kind, *run.arrays(shape), run.seed)
    with libraries(peers, task, run) as sides:
        sides["Riata"] = fitting_side(task)
        if product:
            x = task.x if task.tall else task.x.T
            sides |= _products(x)
        figures = race(sides, run.repeats)
    if ways := [figures.pop(name) for name in sides if name not in ("Riata", *peers)]:
        figures[PRODUCT] = min(ways, key=lambda figure: figure.value or 0.0)
    return figures.pop("Riata"), figures


def fitting_side(task: Task) -> Side:
    return local(partial(_fit, task), lambda answer: kkt_error(task.kind, task.x, task.y, *answer))


def _products(x: Floats) -> dict[str, Side]:
    """BLAS's own threads are not always the quickest way to XᵀX."""

    def serial() -> Floats:
        with serial_blas():
            return x.T @ x

    shares = [partial(np.matmul, share.T, share) for share in np.array_split(x, CORES)]
    ways: dict[str, Callable[[], object]] = {
        "BLAS threads": partial(np.matmul, x.T, x),
        "one thread": serial,
        "rows split over threads": lambda: sum(on_threads(shares)),
    }
    return {note: replace(local(call), note=note) for note, call in ways.items()}


def _fit(task: Task) -> Answer:
    alphas, tuned = tuple(task.alphas.tolist()), task.kind.endswith("-cv")
    validation: Validation = None
    if task.kind == "lars":
        config = FitConfig("lars")
    elif task.kind == "ols":
        config = FitConfig("ols")
    elif task.l1_ratio:
        config = FitConfig("elastic-net", alphas, (task.l1_ratio,))
        validation = Folds(task.folds, FOLDS) if tuned else None
    else:
        config = FitConfig("ridge", alphas)
        validation = "loo" if tuned else None
    # As in the service, a long ridge path waits for a request; RidgeCV gives none either.
    limit = STORED_PATH_VALUES if config.method == "ridge" else np.inf
    found = fit(rows_of(task.x, task.y), config, validation, path_limit=limit)
    return found.coefficients[0], found.alpha or 0.0
