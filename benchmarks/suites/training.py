"""Training over HTTP, up to a stored model."""

from functools import partial

import polars as pl

from benchmarks import h2o, servers
from benchmarks.data import LITTLE, SQUARE, TALL, WIDE, Shape, frame, with_category
from benchmarks.environments import Unavailable
from benchmarks.figures import Figure, Line, against_fastest, faster, within
from benchmarks.libraries import libraries
from benchmarks.run import Cases, Run
from benchmarks.tasks import make_task, model_error
from benchmarks.timing import Side, local, race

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


def _from_dataset(run: Run, shape: Shape) -> list[Line]:
    riata, task = run.shared(servers.riata), make_task(KIND, *run.arrays(shape), run.seed)
    with run.temporary() as folder:
        frame(task.x, task.y).write_parquet(folder / "table")
        dataset = riata.post_file("/datasets", folder / "table")["id"]
    spec = SPEC | {"alphas": task.alphas.tolist(), "cv": {"seed": run.seed}}
    with libraries(["scikit-learn"], task, run) as sides:
        check = partial(model_error, KIND, task.x, task.y)
        sides["Riata"] = local(partial(riata.train, dataset, spec), check)
        figures = race(sides, run.repeats)
    return [faster(figures["Riata"], "scikit-learn on arrays", figures["scikit-learn"], 6)]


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
    return [*lines, within(ours, READING, reading, 3)] if shape == TALL else lines


def _beside_reading(run: Run, shape: Shape, levels: int) -> list[Line]:
    x, y = run.arrays(shape)
    file = run.csv(with_category(frame(x, y), levels, run.seed) if levels else frame(x, y))
    upload = partial(run.shared(servers.riata).post_file, "/models", file, spec=SPEC)
    ours = local(upload, None if levels else partial(model_error, KIND, x, y))
    figures = race({"Riata": ours, READING: local(partial(pl.read_csv, file))}, run.repeats)
    return [within(figures["Riata"], READING, figures[READING])]
