"""Every feature as users call it. Each prepares what it needs, and gives the call to time."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, get_args

import orjson

import riata
from api_schemas.plots import CLASSIFIER_PLOTS, PlotName
from benchmarks.coverage.specs import SPECS
from benchmarks.coverage.subjects import NotApplicable, Subject
from benchmarks.formats import WRITERS
from benchmarks.processes import environment
from riata.exchange import in_pieces

Call = Callable[[], object]
Feature = Callable[[Subject], Call]

LONGEST = 20  # seconds for one call
POLL = 0.005  # seconds between two looks at a job
TEXT_SHARE, WORKBOOK_SHARE = 10, 100  # slow formats carry one row in so many
OLS, CLASSIFIER = SPECS["ols"], SPECS["ridge-classifier"]
LOGISTIC = SPECS["binomial"]


def features() -> Iterator[tuple[str, Feature]]:
    for name, fields in SPECS.items():
        yield f"train: {name}", partial(_train, fields)
    yield "train: at a point of a path", _train_at_point
    yield "train: from JSON rows", _train_on_rows
    yield "train: as a background job", _train_as_job
    yield "train: refresh after a tenth more rows", _refresh
    yield "route: comparisons", _compare
    yield "route: dataset by URI", _by_reference
    yield "route: append a tenth more rows", _append
    for name in WRITERS:
        yield f"upload: {name}", partial(_upload, name)
    for name, route, fields in _DERIVED:
        yield f"route: {name}", partial(_first_request, route, fields)
    for name, route, accept, own_model in _APPLIED:
        yield f"route: {name}", partial(_apply, route, accept, own_model)
    yield "route: predict from a file", _predict_file
    yield "route: predict from JSON rows", partial(_predict_rows, "")
    yield "route: predict with explain", partial(_predict_rows, "?explain=true")
    yield "route: Open Inference", _infer
    yield "route: lists, aliases and metrics", _catalogue
    yield "client: train on a pandas frame", _client_train
    yield "client: predict a polars frame", _client_predict
    for command in ("train", "predict", "score", "models", "report"):
        yield f"CLI: {command}", partial(_command, command)


_PLOTTED = {"survival": SPECS["cox"], **dict.fromkeys(CLASSIFIER_PLOTS, LOGISTIC)}
_DERIVED: list[tuple[str, str, dict[str, Any]]] = [
    ("coef-path", "coef-path", {}),
    ("coef-path of a single fit", "coef-path", SPECS["lasso"]),
    ("inference for ols", "inference", OLS),
    ("stability", "inference?subsamples=20", {}),
    *((f"plot {plot}", f"plots/{plot}", _PLOTTED.get(plot, {})) for plot in get_args(PlotName)),
    ("plot as PNG", "plots/coef-path?format=png", {}),
    ("coef-path of a logistic model", "coef-path", LOGISTIC),
    ("inference for glm", "inference", SPECS["glm"]),
    ("effects", "effects", {}),
    ("report", "report", {}),
    ("report on a logistic model", "report", LOGISTIC),
    *((f"export {to}", f"export?format={to}", {}) for to in ("json", "sklearn", "onnx", "sql")),
]
_APPLIED: list[tuple[str, str, str, dict[str, Any] | None]] = [
    ("predict", "predict", "application/json", None),
    ("predict to CSV", "predict", "text/csv", None),
    ("predict to Parquet", "predict", "application/vnd.apache.parquet", None),
    ("predict with conformal intervals", "predict?interval=0.9", "application/json", {}),
    ("predict with exact intervals", "predict?interval=0.9", "application/json", OLS),
    ("predict classes", "predict", "application/json", CLASSIFIER),
    ("score", "score", "application/json", None),
    ("score classes", "score", "application/json", CLASSIFIER),
    ("drift", "drift", "application/json", {}),
]


def _post(subject: Subject, path: str, document: Any, accept: str = "application/json") -> Call:
    headers = {"Content-Type": "application/json", "Accept": accept}
    body = orjson.dumps(document)
    return lambda: subject.server.send("POST", path, content=in_pieces(body), headers=headers)


def _records(subject: Subject) -> list[dict[str, Any]]:
    return _share(subject, TEXT_SHARE).to_dicts()


def _share(subject: Subject, one_in: int) -> Any:
    return subject.rows.head(max(subject.rows.height // one_in, 50))


def _train(fields: dict[str, Any], subject: Subject) -> Call:
    return _post(
        subject, "/models", {"dataset": subject.stored["id"], "spec": subject.spec(fields)}
    )


def _train_at_point(subject: Subject) -> Call:
    return _post(subject, "/models", {"model": subject.model, "max_features": 5})


def _train_on_rows(subject: Subject) -> Call:
    spec = {"type": "lasso-cv", "target": "y"}
    return _post(subject, "/models", {"rows": _records(subject), "spec": spec})


def _train_as_job(subject: Subject) -> Call:
    order = {"dataset": subject.stored["id"], "spec": subject.spec({})}

    def calls() -> None:
        job = subject.server.post("/models", json=order, headers={"Prefer": "respond-async"})
        while not job["finished_at"]:
            time.sleep(POLL)
            job = subject.server.send("GET", f"/jobs/{job['id']}").json()
        subject.server.send("GET", f"/models/{job['model']}")

    return calls


def _by_reference(subject: Subject) -> Call:
    copy = shutil.copyfile(subject.file, subject.folder / "referenced")  # under the service's root
    return _post(subject, "/datasets", {"uri": str(copy)})


def _append(subject: Subject) -> Callable[[], Any]:
    if subject.table is None:
        raise NotApplicable
    subject.table.head(subject.table.height // 10).write_parquet(file := subject.folder / "upload")
    return partial(subject.server.post_file, f"/datasets/{subject.stored['id']}/rows", file)


def _refresh(subject: Subject) -> Call:
    dataset = _append(subject)()["id"]
    return _post(subject, f"/models/{subject.new_model({})}/refresh", {"dataset": dataset})


def _compare(subject: Subject) -> Call:
    specs = [subject.spec(SPECS[name]) for name in ("ridge-cv", "lasso-cv")]
    return _post(subject, "/comparisons", {"dataset": subject.stored["id"], "specs": specs})


def _upload(name: str, subject: Subject) -> Call:
    table = _share(subject, WORKBOOK_SHARE if name == "xlsx" else TEXT_SHARE)
    if name == "svmlight" and "place" in table.columns:
        raise NotApplicable
    file = subject.folder / "upload"
    WRITERS[name](table, file)
    return partial(subject.server.post_file, "/datasets", file)


def _first_request(route: str, fields: dict[str, Any], subject: Subject) -> Call:
    """On a new model, since later requests only fetch what the first one stored."""
    return partial(subject.server.send, "GET", f"/models/{subject.new_model(fields)}/{route}")


def _apply(route: str, accept: str, fields: dict[str, Any] | None, subject: Subject) -> Call:
    model = subject.model if fields is None else subject.new_model(fields)
    return _post(subject, f"/models/{model}/{route}", {"dataset": subject.stored["id"]}, accept)


def _predict_file(subject: Subject) -> Call:
    return partial(subject.server.post_file, f"/models/{subject.model}/predict", subject.file)


def _predict_rows(query: str, subject: Subject) -> Call:
    return _post(subject, f"/models/{subject.model}/predict{query}", {"rows": _records(subject)})


def _infer(subject: Subject) -> Call:
    inputs = [
        {
            "name": column.name,
            "shape": [len(column)],
            "datatype": "FP64" if column.dtype.is_float() else "BYTES",
            "data": column.to_list(),
        }
        for column in _share(subject, TEXT_SHARE).drop("y")
    ]
    return _post(subject, f"/v2/models/{subject.model}/infer", {"inputs": inputs})


def _catalogue(subject: Subject) -> Call:
    send, model, dataset = subject.server.send, subject.model, subject.stored["id"]

    def calls() -> None:
        send("PUT", "/models/shared/aliases/live", json={"version": 1})
        for path in ("models", f"models/{model}", "datasets", f"datasets/{dataset}", "jobs"):
            send("GET", f"/{path}")
        send("GET", "/metrics")
        send("DELETE", "/models/shared/aliases/live")

    return calls


def _client_train(subject: Subject) -> Call:
    spec, table = {"type": "lasso-cv", "target": "y"}, subject.rows.to_pandas()
    return partial(_client(subject).train, table, spec)


def _client_predict(subject: Subject) -> Call:
    return partial(_client(subject).predict, subject.model, subject.rows)


def _client(subject: Subject) -> riata.Client:
    return riata.Client(subject.server.url, timeout=LONGEST, retries=0)


def _command(command: str, subject: Subject) -> Call:
    model = subject.new_model({}) if command == "report" else subject.model
    arguments = {
        "train": [subject.file, "--spec", orjson.dumps(subject.spec({})).decode()],
        "models": [],
        "report": [model, "--output", subject.folder / f"{model}.html"],
    }.get(command, [model, subject.file])
    words = [sys.executable, "-m", "service.cli", command, *arguments, "--url", subject.server.url]
    return partial(
        subprocess.run,
        [*map(str, words)],
        env=environment(),
        check=True,
        capture_output=True,
        timeout=LONGEST,
    )
