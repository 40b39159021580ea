"""Predicting and scoring."""

from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from api_schemas import examples
from api_schemas.metrics import Score
from api_schemas.predictions import InlineRows, Predictions, StoredRows
from service.errors import Invalid
from service.jobs.services import Services
from service.routes import predicting, questions
from service.routes.bodies import gathered_json, header, is_form, receive_table
from service.routes.dependencies import services_of
from service.routes.openapi import BINARY, READ_PARAMETERS, TABLE_CONTENT, schema_of
from service.routes.predicting import LOCAL_BYTES, off_the_loop
from service.routes.responses import rendered
from service.serving import bulk
from service.serving.answers import Answerer, Question
from service.serving.batches import Batch
from service.serving.cache import LoadedModel
from service.serving.predictor import Purpose
from service.serving.writing import json_bytes

router = APIRouter(prefix="/models/{model}", tags=["predictions"], route_class=predicting.BareRoute)

_ARROW_STARTS = (b"ARROW1", b"\xff\xff\xff\xff")


def _takes(rows: list[Any]) -> dict[str, Any]:
    schema = {"anyOf": [schema_of(InlineRows), schema_of(StoredRows)]}
    content = {"application/json": {"schema": schema, "example": {"rows": rows}}, **TABLE_CONTENT}
    return {"requestBody": {"required": True, "content": content}, "parameters": READ_PARAMETERS}


@router.post(
    "/predict",
    response_model=Predictions,
    dependencies=[Depends(questions.describe_prediction)],
    openapi_extra=_takes([{"area": 90, "rooms": 3, "age": 20}]),
    responses={
        200: {
            "content": {
                questions.MEDIA_TYPES["csv"]: {"schema": {"type": "string"}},
                questions.MEDIA_TYPES["parquet"]: {"schema": BINARY},
            },
            "headers": {
                questions.WARNINGS_HEADER: {
                    "description": "With CSV and Parquet: the warnings, as JSON.",
                    "schema": {"type": "string"},
                }
            },
        }
    },
)
async def predict(request: Request) -> Response:
    """One prediction for each row. `Accept` chooses JSON, CSV or Parquet."""
    services = services_of(request)
    model = await services.cache.find(request.path_params["model"])
    extras, options = questions.parse_query(request.scope["query_string"])
    question = await _question(services, model, extras)
    form = questions.preferred_form(header(request, b"accept"))
    batch = await _small_batch(request, model, question, options)
    if batch and form == "json":
        answerer = Answerer(model.predictor, question, batch.notices)
        if len(batch.places) * answerer.cells <= predicting.INLINE_CELLS:
            return rendered(json_bytes(answerer, batch))

    order = bulk.Order(question, form, services.scratch_path(), services.limits)
    try:
        if batch:
            notices = await off_the_loop(services, model, 0, bulk.predict_batch, batch, order)
        else:
            on_json = bulk.predict_json, options, order
            notices = await _run(
                request, model, question.purpose, on_json, (bulk.predict_table, order)
            )
        headers = {} if form == "json" else questions.warnings_header(notices)
        return predicting.file_response(order.path, questions.MEDIA_TYPES[form], headers)
    finally:
        order.path.unlink(missing_ok=True)


@router.post(
    "/score",
    response_model=Score,
    dependencies=[Depends(questions.describe_model)],
    openapi_extra=_takes(examples.ROWS[:6]),
)
async def score(request: Request) -> Response:
    """The model's metrics on rows that hold the target."""
    services = services_of(request)
    model = await services.cache.find(request.path_params["model"])
    options = questions.parse_query(request.scope["query_string"]).options
    calibration = await predicting.calibration_of(services, model)
    on_json = bulk.score_json, options, calibration, services.limits
    metrics = await _run(request, model, "score", on_json, (bulk.score_rows, calibration))
    return rendered(metrics.model_dump_json().encode())


async def _question(services: Services, model: LoadedModel, extras: questions.Extras) -> Question:
    classifies = model.predictor.target.classes is not None
    if classifies and extras.interval:
        detail = "A classifier has no interval. Leave it out, and read `probabilities`."
        raise Invalid("invalid_request", detail)
    uncertain = classifies or extras.interval
    state = await predicting.uncertainty_of(services, model) if uncertain else None
    return Question(extras.interval, extras.explain, state)


async def _small_batch(
    request: Request, model: LoadedModel, question: Question, options: Any
) -> Batch | None:
    """The rows, if they are plain JSON or Arrow, and few enough to read on the event loop."""
    if (body := gathered_json(request)) is not None:
        small = len(body) <= LOCAL_BYTES
        return bulk.read_plainly(model.predictor, body, options, question) if small else None
    length = header(request, b"content-length")
    if options or question.needs_weights or is_form(request) or not length.isdigit():
        return None
    if int(length) > 4 * LOCAL_BYTES or not (await request.body()).startswith(_ARROW_STARTS):
        return None
    from service.serving.arrow_rows import read_arrow  # pyarrow is slow to load

    return read_arrow(model.predictor, await request.body())


async def _run(
    request: Request,
    model: LoadedModel,
    purpose: Purpose,
    on_json: tuple[Any, ...],
    on_table: tuple[Any, ...],
) -> Any:
    """Each `on_` is a function, then the arguments that follow the predictor and the rows."""
    services = services_of(request)
    if (body := gathered_json(request)) is None:
        async with receive_table(request) as upload:
            return await services.apply(model, upload, *on_table, purpose=purpose)
    if len(body) <= LOCAL_BYTES and (dataset := questions.named_dataset(body)):
        return await services.apply(model, dataset, *on_table, purpose=purpose)
    return await off_the_loop(services, model, len(body), on_json[0], body, *on_json[1:])
