"""Training over HTTP, up to a stored model."""

import time
from functools import partial

import numpy as np
import polars as pl

from benchmarks import h2o, servers
from benchmarks.coverage.subjects import SPARSE
from benchmarks.data import LITTLE, SQUARE, TALL, WIDE, Shape, frame, with_category
from benchmarks.environments import Unavailable
from benchmarks.figures import Figure, Line, against_fastest, at_most_more, faster, within
from benchmarks.formats import write_svmlight
from benchmarks.libraries import libraries
from benchmarks.run import Cases, Run
from benchmarks.suites.fitting import fitting_side
from benchmarks.tasks import FOLDS, make_task, model_error
from benchmarks.timing import Side, local, race
from solvers import FitConfig, Folds, fit, rows_of

KIND = "lasso-cv"
SPEC = {"type": KIND, "target": "y"}
READING = "polars reading the file"
LEVELS = 1_000
JVM_WARM_UPS = 5


def cases(run: Run) -> Cases:
    for shape in (TALL, SQUARE, WIDE):
        yield f"stored dataset to {KIND}, {shape}", partial(_from_dataset, run, shape)
    for shape in (LITTLE, TALL):
        yield f"CSV upload to {KIND}, {shape}", partial(_beside_services, run, shape)
    yield f"CSV upload to {KIND}, {WIDE}", partial(_beside_reading, run, WIDE, 0)
    yield (
        f"CSV upload to {KIND}, {TALL} and a category of {LEVELS:,} levels",
        partial(_beside_reading, run, TALL, LEVELS),
    )
    yield f"a comparison and its report, {SPARSE}", partial(_comparison, run)
    yield f"the report on a {KIND}, {SPARSE}", partial(_report, run)


def _from_dataset(run: Run, shape: Shape) -> list[Line]:
    riata, task = run.shared(servers.riata), make_task(KIND, *run.arrays(shape), run.seed)
    with run.temporary() as folder:
        frame(task.x, task.y).write_parquet(folder / "table")
        dataset = riata.post_file("/datasets", folder / "table")["id"]
    spec = SPEC | {"alphas": task.alphas.tolist(), "cv": {"seed": run.seed}}
    with libraries(["scikit-learn"], task, run) as sides:
        check = partial(model_error, KIND, task.x, task.y)
        sides["Riata"] = local(partial(riata.train, dataset, spec), check)
        sides["fit"] = fitting_side(task)
        figures = race(sides, run.repeats)
    return [
        faster(figures["Riata"], "scikit-learn on arrays", figures["scikit-learn"], 6),
        within(figures["Riata"], "Riata on arrays", figures["fit"], 1.5 if shape == TALL else None),
    ]


def _beside_services(run: Run, shape: Shape) -> list[Line]:
    x, y = run.arrays(shape)
    file, check = run.csv(frame(x, y)), partial(model_error, KIND, x, y)
    sides: dict[str, Side | Figure] = {READING: local(partial(pl.read_csv, file))}
    for name, start in ("Riata", servers.riata), ("plain app", servers.plain_app):
        try:
            sides[name] = local(
                partial(run.shared(start).post_file, "/models", file, spec=SPEC), check
            )
        except Unavailable as reason:
            sides[name] = Figure(None, note=str(reason))
    try:
        node, little = run.shared(h2o.node), run.csv(frame(*run.arrays(LITTLE)))
        for _ in range(JVM_WARM_UPS):
            h2o.train_lasso(node, little)
        sides["H2O-3"] = local(partial(h2o.train_lasso, node, file), check)
    except Unavailable as reason:
        sides["H2O-3"] = Figure(None, note=str(reason))
    figures = race(sides, run.repeats)
    ours, reading = figures.pop("Riata"), figures.pop(READING)
    lines = against_fastest(ours, figures, 5)
    return [*lines, within(ours, READING, reading, 2)] if shape == TALL else lines


def _beside_reading(run: Run, shape: Shape, levels: int) -> list[Line]:
    x, y = run.arrays(shape)
    file = run.csv(with_category(frame(x, y), levels, run.seed) if levels else frame(x, y))
    upload = partial(run.shared(servers.riata).post_file, "/models", file, spec=SPEC)
    ours = local(upload, None if levels else partial(model_error, KIND, x, y))
    figures = race({"Riata": ours, READING: local(partial(pl.read_csv, file))}, run.repeats)
    return [within(figures["Riata"], READING, figures[READING], 3 if levels else None)]


def _comparison(run: Run) -> list[Line]:
    """Each spec is tuned on all the rows, and again on the training rows of each fold."""
    riata, (x, y) = run.shared(servers.riata), run.arrays(SPARSE)
    specs = [{"type": kind, "target": "label"} for kind in ("ridge-cv", KIND)]
    request = {"dataset": _sparse_dataset(run), "specs": specs}

    def fits() -> None:
        for fold in range(FOLDS + 1):
            kept = np.flatnonzero(np.arange(len(y)) % FOLDS != fold)
            rows, folds = rows_of(x[kept], y[kept]), Folds(np.arange(len(kept)) % FOLDS, FOLDS)
            for config in FitConfig("ridge"), FitConfig("elastic-net"):
                fit(rows, config, folds, path_limit=0)

    ours = local(lambda: riata.send("GET", riata.post("/comparisons", json=request)["report"]))
    figures = race({"Riata": ours, "fits": local(fits)}, run.repeats)
    return [at_most_more(figures["Riata"], "its 12 fits, on arrays", figures["fits"], 2)]


def _report(run: Run) -> list[Line]:
    riata, dataset = run.shared(servers.riata), _sparse_dataset(run)

    def first_requests(*routes: str) -> float:
        model, start = riata.train(dataset, SPEC | {"target": "label"})["id"], time.perf_counter()
        for route in routes:
            riata.send("GET", f"/models/{model}/{route}")
        return time.perf_counter() - start

    refitting = ("coef-path", "learning-curve", "bias-variance")
    sides: dict[str, Side | Figure] = {
        "fits": Side(partial(first_requests, *(f"plots/{name}?format=json" for name in refitting))),
        "Riata": Side(partial(first_requests, "report")),
    }
    figures = race(sides, run.repeats)
    return [at_most_more(figures["Riata"], "its refits, as plots' data", figures["fits"], 2)]


def _sparse_dataset(run: Run) -> str:
    with run.temporary() as folder:
        write_svmlight(*run.arrays(SPARSE), folder / "table")
        return run.shared(servers.riata).post_file("/datasets", folder / "table")["id"]
