"""Predicting and scoring."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Request, Response

from api_schemas import examples
from api_schemas.datasets import ReadOptions
from api_schemas.metrics import Score
from api_schemas.predictions import InlineRows, Predictions, PredictQuery, ScoreQuery, StoredRows
from service.errors import Invalid
from service.guards.keys import KeyScope, require_scope
from service.jobs import tasks
from service.jobs.sources import StoredDataset
from service.model.predictor import Predictor, Purpose
from service.routes import bodies, openapi, predicting
from service.routes.dependencies import Reference, services_of
from service.routes.negotiation import (
    MEDIA_TYPES,
    WARNINGS_HEADER,
    answer_headers,
    preferred_format,
)
from service.routes.predicting import LOCAL_BYTES, in_worker, on_thread
from service.routes.responses import Rendered
from service.serving import bulk
from service.serving.answers import Answerer, PredictOptions
from service.serving.cache import LoadedModel
from service.serving.json_rows import Rows, reader_of
from service.serving.writing import json_bytes

router = APIRouter(prefix="/models/{model}", tags=["predictions"])

_ARROW_STARTS = (b"ARROW1", b"\xff\xff\xff\xff")
_PLAIN = PredictOptions()
_OTHER_FORMATS = {
    "content": {
        MEDIA_TYPES["csv"]: {"schema": {"type": "string"}},
        MEDIA_TYPES["parquet"]: {"schema": openapi.BINARY},
    },
    "headers": {
        WARNINGS_HEADER: {
            "description": "With CSV and Parquet: the warnings, as JSON.",
            "schema": {"type": "string"},
        }
    },
}


def _takes(rows: list[Any], *parameters: openapi.Json) -> openapi.Json:
    schema = {"anyOf": [openapi.schema_of(InlineRows), openapi.schema_of(StoredRows)]}
    json = {"application/json": {"schema": schema, "example": {"rows": rows}}}
    return {
        "requestBody": {"required": True, "content": json | openapi.TABLE_CONTENT},
        "parameters": [*parameters, *openapi.READ_PARAMETERS],
    }


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: _OTHER_FORMATS},
    openapi_extra=_takes(
        [{"area": 90, "rooms": 3, "age": 20}], *openapi.query_parameters(PredictQuery)
    ),
)
async def predict(request: Request, model: Reference) -> Response:
    """One prediction for each row. `Accept` chooses JSON, CSV or Parquet."""
    services = services_of(request)
    loaded = await services.cache.find(model)
    text = request.scope["query_string"]
    query, overrides = _parse_query(text)
    predictor, options = loaded.predictor, _PLAIN
    if text or predictor.decision:
        options = await _predict_options(request, loaded, query)
    format = preferred_format(bodies.header(request, b"accept"))
    # The quick readers know nothing of overrides or weights.
    plain = not overrides and not (predictor.target.weight and options.needs_weights)
    rows, body = None, bodies.gathered_json(request)
    if plain and body is None:
        rows = await _small_arrow(request, predictor)
    elif plain and body and len(body) <= LOCAL_BYTES:
        rows = reader_of(predictor).read(body)
    if rows and format == "json":
        batch, notices = rows
        answerer = Answerer(predictor, options, notices)
        if len(batch.places) * answerer.cells <= predicting.INLINE_CELLS:
            return Rendered(json_bytes(answerer, batch), (b"vary", b"Accept"))

    with predicting.scratch_file(services) as path:
        task, answer = bulk.PredictTask(options, format, path, services.limits), None
        if rows:
            answer = await on_thread(bulk.predict_batch, predictor, rows, task)
        elif plain and body and len(body) > LOCAL_BYTES and not options.explain:
            async with bodies.receive_table(request) as upload:
                answer = await in_worker(services, loaded, bulk.predict_runs, upload.content, task)
        answer = answer or await _on_rows(
            request, loaded, options.purpose, bulk.predict_table, task
        )
        headers = answer_headers(format, answer.notices)
        return predicting.answer_response(answer.content, MEDIA_TYPES[format], headers)


@router.post(
    "/score",
    response_model=Score,
    openapi_extra=_takes(examples.ROWS[:6], *openapi.query_parameters(ScoreQuery)),
)
async def score(request: Request, model: Reference) -> Response:
    """The model's metrics on rows that hold the target."""
    services = services_of(request)
    loaded = await services.cache.find(model)
    threshold = _threshold(loaded, _parse_query(request.scope["query_string"])[0])
    calibration = await predicting.calibration_of(services, loaded)
    metrics = await _on_rows(request, loaded, "score", bulk.score_table, calibration, threshold)
    return Rendered(metrics.model_dump_json().encode())


@lru_cache(64)
def _parse_query(query: bytes) -> tuple[PredictQuery, bool]:
    """Parses the query, and tells whether it has reading overrides."""
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    others = [pair for pair in pairs if pair[0] not in ReadOptions.model_fields]
    times = [time for name, given in others if name == "times" for time in given.split(",")]
    fields = dict(others) | ({"times": times} if times else {})
    return bodies.validated(PredictQuery, fields, "invalid_request"), others != pairs


async def _predict_options(
    request: Request, model: LoadedModel, query: PredictQuery
) -> PredictOptions:
    classifies = model.predictor.target.classes is not None
    if classifies and query.interval:
        detail = "A classifier has no interval. Leave it out, and read `probabilities`."
        raise Invalid("invalid_request", detail)
    if query.interval and model.predictor.target.is_survival:
        detail = "A relative hazard has no interval. Leave it out, and ask for `times` instead."
        raise Invalid("invalid_request", detail)
    if query.times and not model.predictor.target.is_survival:
        detail = "`times` applies only to a model of the family `cox`. Leave it out."
        raise Invalid("invalid_request", detail)
    uncertain, threshold = classifies or query.interval, _threshold(model, query)
    state = await predicting.uncertainty_of(services_of(request), model) if uncertain else None
    return PredictOptions(query.interval, query.explain, state, threshold, query.times)


def _threshold(model: LoadedModel, query: ScoreQuery) -> float | None:
    if query.threshold is not None and len(model.predictor.target.classes or ()) != 2:
        detail = "`threshold` applies only to a classifier of two classes. Leave it out."
        raise Invalid("invalid_request", detail)
    return query.threshold


async def _small_arrow(request: Request, predictor: Predictor) -> Rows | None:
    """Reads the rows, if they are plain Arrow and few enough to read on the event loop."""
    length = bodies.header(request, b"content-length")
    if bodies.is_form(request) or not length.isdigit() or int(length) > 4 * LOCAL_BYTES:
        return None
    if not (await request.body()).startswith(_ARROW_STARTS):
        return None
    from service.serving.arrow_rows import read_arrow  # pyarrow is slow to load

    return (batch, ()) if (batch := read_arrow(predictor, await request.body())) else None


async def _on_rows(
    request: Request, model: LoadedModel, purpose: Purpose, function: Callable[..., Any], *args: Any
) -> Any:
    """Calls `function(predictor, table, *args)` on the rows that the request holds or names."""
    services, body = services_of(request), bodies.gathered_json(request)
    if body and len(body) <= LOCAL_BYTES and (dataset := _named_dataset(body)):
        # Explanations give away a row's values, and predictions and scores give away much.
        require_scope(request.scope, KeyScope.TRAIN, "naming a stored dataset")
        return await services.run(tasks.on_rows(model.record, dataset, purpose, function, *args))
    async with bodies.receive_table(request) as upload:
        options = upload.options.model_copy(update={} if body is None else {"format": "json"})
        assert isinstance(upload.content, bytes | Path)  # only a queued job stores its upload
        file = bulk.RowsFile(upload.content, options, purpose, services.limits)
        if table := await on_thread(file.read_if_small, model.predictor):
            return await on_thread(function, model.predictor, table, *args)
        with predicting.scratch_file(services) as scratch:  # a killed worker leaves its parts there
            return await in_worker(services, model, file.apply, scratch, function, *args)


def _named_dataset(body: bytes) -> StoredDataset | None:
    """Gives the dataset that the body names. Any other body is left to the table reader."""
    members: dict[str, msgspec.Raw] = {}
    with suppress(Invalid):
        members = bodies.decode_json(body, dict[str, msgspec.Raw])
    members = {name: text for name, text in members.items() if bytes(text) != b"null"}
    if members.keys().isdisjoint(["rows", "dataset"]):
        return None
    if misplaced := [name for name in PredictQuery.model_fields if name in members]:
        detail = f"`{misplaced[0]}` belongs in the query, as in ?{misplaced[0]}=…."
        raise Invalid("invalid_request", detail)
    if "dataset" not in members:
        return None
    if "rows" in members or not isinstance(
        id := bodies.decode_json(bytes(members["dataset"])), str
    ):
        raise Invalid("invalid_request", "Send either `rows`, or the id of a `dataset` as text.")
    return StoredDataset(id)
