"""Prediction over HTTP. Every side serves the same least-squares model."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import numpy as np
import orjson
import polars as pl

from benchmarks import servers
from benchmarks.data import LITTLE, TALL, frame, names
from benchmarks.environments import Unavailable
from benchmarks.figures import Figure, Line, against_fastest, faster, within
from benchmarks.load import Load
from benchmarks.processes import family, resident_megabytes
from benchmarks.run import Cases, Run
from solvers import Floats

OLS = {"type": "ols", "target": "y"}
STARTS = {
    "Riata": servers.riata,
    "MLServer": servers.mlserver,
    "BentoML": servers.bentoml,
    "plain app": servers.plain_app,
}
NATIVE = {"MLServer": "tensor", "BentoML": "arrays", "plain app": "arrays"}
BATCH = 1_000
FLAT = 1.1

Contender = tuple[str, str]  # a server, and the form of the request


def cases(run: Run) -> Cases:
    yield "predict 1 row", partial(_single_row, run)
    yield f"predict {BATCH:,} rows, the same JSON on both sides", partial(_batch, run)
    yield f"predict {BATCH:,} named records", partial(_records, run)
    yield f"predict {BATCH:,} rows sent as Arrow", partial(_arrow, run)
    yield f"p99 of 1 row while a {TALL} upload trains", partial(_while_training, run)
    yield "memory after 100,000 predictions", partial(_memory_over_predictions, run)
    yield "memory after 2,000 models", partial(_memory_over_models, run)


def _single_row(run: Run) -> list[Line]:
    ours, *theirs = _rates(run, 1, ("Riata", "arrays"), *NATIVE.items())
    return against_fastest(ours, dict(zip(NATIVE, theirs, strict=True)), 4)


def _batch(run: Run) -> list[Line]:
    """The peers take different shapes, so each is held to the target on its own."""
    arrays, tensor, *theirs = _rates(
        run, BATCH, ("Riata", "arrays"), ("Riata", "tensor"), *NATIVE.items()
    )
    return [
        faster(tensor if form == "tensor" else arrays, f"{peer} ({form})", figure, 2)
        for (peer, form), figure in zip(NATIVE.items(), theirs, strict=True)
    ]


def _records(run: Run) -> list[Line]:
    ours, theirs = _rates(run, BATCH, ("Riata", "records"), ("plain app", "records"))
    return [faster(ours, "plain app", theirs, 4)]


def _arrow(run: Run) -> list[Line]:
    own = [("Riata", form) for form in ("arrow", "records", "arrays")]
    ours, records, arrays, *theirs = _rates(
        run, BATCH, *own, ("MLServer", "tensor"), ("plain app", "records")
    )
    return [
        faster(ours, "Riata on named records", records, 8),
        faster(ours, "Riata on arrays", arrays),
        faster(ours, "MLServer (tensor)", theirs[0]),
        faster(ours, "plain app (named records)", theirs[1]),
    ]


def _while_training(run: Run) -> list[Line]:
    load, file = _load(run, 1, "Riata", "records"), run.csv(frame(*run.arrays(TALL)))
    probe = partial(load.apply, run.count(5), connections=1, gap_ms=1)
    idle, busy = [], []
    for _ in range(min(run.repeats, 3)):
        idle.append(probe().p99)
        with ThreadPoolExecutor(1) as pool:
            probing = pool.submit(probe)
            while not probing.done():
                load.server.post_file("/models", file, spec=OLS | {"type": "lasso-cv"})
            busy.append(probing.result().p99)
    return [within(Figure(median(busy)), "Riata, idle", Figure(median(idle)), 5)]


def _memory_over_predictions(run: Run) -> list[Line]:
    load = _load(run, 1, "Riata", "records")
    load.apply(1)
    before, requests = _memory(load.server), 0
    while requests < run.count(100_000):
        requests += load.apply(1).requests
    return [within(_memory(load.server), "Riata, before them", before, FLAT)]


def _memory_over_models(run: Run) -> list[Line]:
    riata, (x, y) = run.shared(servers.riata), run.arrays(LITTLE)
    dataset = riata.post_file("/datasets", run.csv(frame(x, y)))["id"]
    sizes = []
    for count in (500, 1_500):  # The first fill the model cache.
        for _ in range(run.count(count)):
            model = riata.train(dataset, OLS)["id"]
            riata.post(f"/models/{model}/predict", json={"rows": x[:1].tolist()})
        sizes.append(_memory(riata))
    return [within(sizes[1], "Riata, after 500", sizes[0], FLAT)]


def _memory(server: servers.Server) -> Figure:
    return Figure(resident_megabytes(family(server.pid)), "MB")


def _rates(run: Run, rows: int, *contenders: Contender) -> list[Figure]:
    figures: dict[Contender, Figure] = {}
    loads: dict[Contender, Load] = {}
    for contender in contenders:
        try:
            loads[contender] = _load(run, rows, *contender)
        except Unavailable as reason:
            figures[contender] = Figure(None, note=str(reason))
    turns = [
        [load.apply(run.count(2)) for load in loads.values()] for _ in range(min(run.repeats, 3))
    ]
    for contender, outcomes in zip(loads, zip(*turns, strict=True), strict=True):
        rate = median(rows * outcome.requests / outcome.seconds for outcome in outcomes)
        figures[contender] = Figure(rate, "requests/s" if rows == 1 else "rows/s")
    return [figures[contender] for contender in contenders]


def _load(run: Run, rows: int, name: str, form: str) -> Load:
    """A request whose answer has been checked against numpy's own least squares."""
    server, (x, y) = run.shared(STARTS[name]), run.arrays(LITTLE)
    model = "model"
    if name in ("Riata", "plain app"):
        model = server.post_file("/models", run.csv(frame(x, y)), spec=OLS)["id"]
    path = f"/v2/models/{model}/infer" if form == "tensor" else f"/models/{model}/predict"
    asked = x[np.arange(rows) % len(x)]
    load = Load(server, "/predict" if name == "BentoML" else path, *_body(asked, form))
    answer = load.once()
    if form == "arrow":
        predictions = pl.read_ipc_stream(answer.content)["prediction"].to_list()
    elif form == "tensor":
        predictions = answer.json()["outputs"][0]["data"]
    else:
        predictions = answer.json()["predictions"]
    coefficients = np.linalg.lstsq(x - x.mean(0), y)[0]
    np.testing.assert_allclose(
        predictions, (asked - x.mean(0)) @ coefficients + y.mean(), atol=1e-8
    )
    return load


def _body(x: Floats, form: str) -> tuple[bytes, str]:
    table = frame(x, x[:, 0]).select(names(x.shape[1]))
    if form == "arrow":
        return table.write_ipc_stream(None).getvalue(), "application/vnd.apache.arrow.stream"
    tensor = {"name": "input", "shape": x.shape, "datatype": "FP64", "data": x.ravel().tolist()}
    documents = {
        "arrays": {"rows": x.tolist()},
        "records": {"rows": table.to_dicts()},
        "tensor": {"inputs": [tensor]},
    }
    return orjson.dumps(documents[form]), "application/json"
