"""Predicting and scoring."""

from fastapi import APIRouter, Request, Response

from api_schemas import examples
from api_schemas.metrics import Score
from api_schemas.predictions import Predictions, PredictQuery, ScoreQuery
from service.errors import Invalid
from service.model.batches import Batch
from service.model.predictor import Predictor
from service.routes import bodies, openapi, predicting
from service.routes.dependencies import Reference, services_of
from service.routes.negotiation import (
    MEDIA_TYPES,
    WARNINGS_HEADER,
    answer_headers,
    preferred_format,
    warnings_header,
)
from service.routes.predicting import LOCAL_BYTES, in_worker, on_thread
from service.routes.responses import Rendered
from service.routes.rows import parse_query, received, takes
from service.serving import bulk
from service.serving.answers import Answerer, PredictOptions
from service.serving.cache import LoadedModel
from service.serving.json_rows import Rows, reader_of
from service.serving.writing import Format, arrow_bytes, json_bytes

router = APIRouter(prefix="/models/{model}", tags=["predictions"])

_ARROW_STARTS = (b"ARROW1", b"\xff\xff\xff\xff")
_VARY = b"vary", b"Accept"
_PLAIN = PredictOptions()
_OTHER_FORMATS = {
    "content": {
        MEDIA_TYPES["csv"]: {"schema": {"type": "string"}},
        MEDIA_TYPES["parquet"]: {"schema": openapi.BINARY},
        MEDIA_TYPES["arrow"]: {"schema": openapi.BINARY},
    },
    "headers": {
        **predicting.MODEL_HEADER,
        WARNINGS_HEADER: {
            "description": "The warnings as JSON, if the answer is CSV, Parquet or Arrow.",
            "schema": {"type": "string"},
        },
    },
}


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: _OTHER_FORMATS},
    openapi_extra=takes(
        [{"area": 90, "rooms": 3, "age": 20}], *openapi.query_parameters(PredictQuery)
    ),
)
async def predict(request: Request, model: Reference) -> Response:
    """Predict each row. `Accept` chooses the format of the answer."""
    services = services_of(request)
    loaded = await services.cache.find(model)
    text = request.scope["query_string"]
    query, overrides = parse_query(PredictQuery, text)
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
    if rows and format in ("json", "arrow"):
        batch, notices = rows
        answerer = Answerer(predictor, options, notices)
        if len(batch.places) * answerer.cells <= predicting.INLINE_CELLS:
            response = _answer_at_once(loaded, answerer, batch, format)
            services.traffic.sample_of(loaded).add(batch)
            return response

    with predicting.scratch_file(services) as path:
        task, answer = bulk.PredictTask(options, format, path, services.limits), None
        if rows:
            answer = await on_thread(bulk.predict_batch, predictor, rows, task)
        elif plain and body and len(body) > LOCAL_BYTES and not options.explain:
            async with bodies.receive_table(request) as upload:
                answer = await in_worker(services, loaded, bulk.predict_runs, upload.content, task)
        if not answer:
            async with received(request, loaded) as run:
                answer = await run(options.purpose, bulk.predict_table, task)
        services.traffic.sample_of(loaded).merge(answer.sample)
        headers = answer_headers(format, answer.notices)
        return predicting.answer_response(loaded, answer.content, MEDIA_TYPES[format], headers)


@router.post(
    "/score",
    response_model=Score,
    responses={200: {"headers": predicting.MODEL_HEADER}},
    openapi_extra=takes(examples.ROWS[:6], *openapi.query_parameters(ScoreQuery)),
)
async def score(request: Request, model: Reference) -> Response:
    """Measure the model on rows that hold the target."""
    services = services_of(request)
    loaded = await services.cache.find(model)
    threshold = _threshold(loaded, parse_query(PredictQuery, request.scope["query_string"])[0])
    calibration = await predicting.calibration_of(services, loaded)
    async with received(request, loaded) as run:
        metrics = await run("score", bulk.score_table, calibration, threshold)
    return Rendered(metrics.model_dump_json().encode(), loaded.header)


def _answer_at_once(
    model: LoadedModel, answerer: Answerer, batch: Batch, format: Format
) -> Response:
    if format == "json":
        return Rendered(json_bytes(answerer, batch), _VARY, model.header)
    content = arrow_bytes(answerer, batch)
    warnings = b"riata-warnings", warnings_header(answerer.notices()).encode()
    return Rendered(content, _VARY, model.header, warnings, media_type=MEDIA_TYPES[format].encode())


async def _predict_options(
    request: Request, model: LoadedModel, query: PredictQuery
) -> PredictOptions:
    classifies = model.predictor.target.classes is not None
    if classifies and query.interval:
        detail = "A classifier has no interval. Leave `interval` out, and read `probabilities`."
        raise Invalid("invalid_request", detail)
    if query.interval and model.predictor.target.is_survival:
        detail = "A relative hazard has no interval. Leave `interval` out, and ask for `times`."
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
    if not (body := await request.body()).startswith(_ARROW_STARTS):
        return None
    from service.serving.arrow_rows import read_arrow  # pyarrow is slow to load

    return (batch, ()) if (batch := read_arrow(predictor, body)) else None
