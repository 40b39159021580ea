"""How rows differ from a model's training rows: a batch that is sent, or those it has served."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api_schemas import examples
from api_schemas.drift import Drift, DriftQuery, TrafficPlotQuery, TrafficQuery
from api_schemas.plots import Plot
from service.analysis.plots.drift import drift_plot
from service.drift import history
from service.drift.findings import describe_drift
from service.errors import Invalid
from service.jobs import tasks
from service.jobs.services import Services
from service.routes import openapi, predicting, rows
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.responses import PICTURES, Rendered, picture_response
from service.serving import batch_drift
from service.serving.cache import LoadedModel
from service.storage import traffic

router = APIRouter(prefix="/models/{model}", tags=["predictions"])


@router.post(
    "/drift",
    response_model=Drift,
    openapi_extra=rows.takes(examples.ROWS[:6], *openapi.query_parameters(DriftQuery)),
)
async def check_drift(request: Request, model: ModelDep, services: ServicesDep) -> Response:
    """Compare rows with the training rows. If they hold the target, measure the errors too."""
    query, _ = rows.parse_query(DriftQuery, request.scope["query_string"])
    profile = (await services.counter_of(model)).profile
    async with rows.received(request, model) as run:
        try:
            drift, has_target = await run("score", batch_drift.feature_drift, profile)
        except Invalid as error:  # Rows without names may have no place for the target.
            if error.column in model.predictor.target.names:
                raise
            drift, has_target = (await run("predict", batch_drift.feature_drift, profile))[0], False
        if has_target:
            uncertainty = None
            with suppress(Invalid):  # Some kinds of model have no intervals.
                uncertainty = await predicting.uncertainty_of(services, model)
            known = uncertainty, query.interval, model.description["rows"]["train"]
            drift = await run("score", batch_drift.with_errors, drift, *known)
    return Rendered(drift.model_dump_json().encode(), model.header)


@router.get("/drift")
async def read_drift(
    model: ModelDep, query: Annotated[TrafficQuery, Query()], services: ServicesDep
) -> Drift:
    """Compare the rows that the model has served, on every replica, with its training rows."""
    return await _served(services, model, query.since)


@router.get("/plots/drift", response_model=Plot, responses={200: PICTURES})
async def read_drift_plot(
    model: ModelDep, query: Annotated[TrafficPlotQuery, Query()], services: ServicesDep
) -> Response:
    """Draw what `GET /models/{model}/drift` finds."""
    data = drift_plot(await _served(services, model, query.since)).model_dump_json()
    if query.format == "json":
        return Rendered(data.encode())
    return picture_response(await services.run(tasks.draw(data, query.format)), query.format)


async def _served(services: Services, model: LoadedModel, since: datetime | None) -> Drift:
    counter = await services.counter_of(model)
    await services.settle_traffic()
    start = since.replace(tzinfo=since.tzinfo or UTC).timestamp() if since else 0
    periods = (await services.ask(traffic.periods_of, model.record.id, start)).values()

    def describe() -> Drift:
        if not periods:
            return describe_drift(counter, counter.nothing, 0)
        drift = describe_drift(counter, history.total_of(periods), sum(p.rows for p in periods))
        drift.since = datetime.fromtimestamp(min(period.first for period in periods), UTC)
        drift.until = datetime.fromtimestamp(max(period.last for period in periods), UTC)
        return drift

    return await asyncio.to_thread(describe)
