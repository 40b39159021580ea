"""Ranking several specs or stored models on one dataset, and the records of those rankings."""

import asyncio
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response

from api_schemas import examples
from api_schemas.comparisons import Comparison, ComparisonRequest, Entry, Results
from api_schemas.models import Description
from api_schemas.pages import ComparisonPage, ComparisonQuery
from service.jobs import tasks
from service.jobs.services import Services
from service.jobs.sources import StoredDataset, TrainingRequest
from service.routes import bodies, openapi
from service.routes.dependencies import ServicesDep
from service.routes.predicting import calibration_of
from service.routes.responses import Rendered, created
from service.storage import comparisons, models
from service.storage.documents import Stored, merged
from service.storage.lookups import Retry, Row

router = APIRouter(prefix="/comparisons", tags=["understanding"])

_EXAMPLE = {
    "model": examples.MODEL_NAME,
    "specs": [{"type": kind, "target": examples.SPEC["target"]} for kind in ("ols", "lasso-cv")],
}
_BODY = {"schema": openapi.schema_of(ComparisonRequest), "example": _EXAMPLE}


@router.post(
    "",
    response_model=Comparison,
    openapi_extra={
        "parameters": [openapi.IDEMPOTENCY_KEY],
        "requestBody": {"required": True, "content": {"application/json": _BODY}},
    },
)
async def compare_specs(request: Request, services: ServicesDep) -> Response:
    """Refit `specs` on the same folds, or score stored `models` on the same rows, and rank them.

    Each spec's model is also stored, without its name.
    """
    asked = bodies.validated(ComparisonRequest, await bodies.read_json(request), "invalid_spec")
    retry = bodies.retry_of(request, asked.model_dump_json().encode())
    if not (row := await services.ask(comparisons.made_earlier, retry)):
        results = await _compare(services, asked, retry)
        change = services.store.database.change
        row = await asyncio.to_thread(change, comparisons.add, results, retry)
    return created(request, "comparisons", Stored(row.id, _document(request, row)), 200)


@router.get("")
async def list_comparisons(
    query: Annotated[ComparisonQuery, Query()], services: ServicesDep
) -> ComparisonPage:
    """List the comparisons, newest first."""
    page = comparisons.page, query.limit, query.cursor, query.filters
    items, following = await services.ask(*page)
    return ComparisonPage(items=items, next=following)


@router.get("/{id}", response_model=Comparison)
async def read_comparison(id: str, request: Request, services: ServicesDep) -> Response:
    """Get a stored comparison's ranking."""
    return Rendered(_document(request, await services.ask(comparisons.find, id)))


@router.delete("/{id}", status_code=204)
async def delete_comparison(id: str, services: ServicesDep) -> None:
    """Delete the record and its report. The models stay until you delete them."""
    await asyncio.to_thread(services.store.remove, comparisons.delete, id)


async def _compare(services: Services, asked: ComparisonRequest, retry: Retry | None) -> Results:
    dataset = StoredDataset(
        (await services.ask(models.find, asked.model)).dataset
        if asked.dataset is None
        else asked.dataset
    )
    if asked.models:
        found = [await services.cache.find(reference) for reference in asked.models]
        stored_models = [(each.record, await calibration_of(services, each)) for each in found]
        return await services.run(tasks.rank_models(dataset.id, stored_models))
    ranking = await services.run(tasks.rank_specs(dataset, asked))
    entries = []
    for standing in sorted(ranking.standings, key=lambda standing: standing.index):
        spec = ranking.specs[standing.index]
        # Under its name, a spec that lost would become that name's newest version.
        unnamed = spec.model_copy(update={"name": None})
        training = TrainingRequest(unnamed, dataset, keep_dataset=asked.model is None)
        stored = await services.runner.train(
            training, comparisons.retry_of_spec(retry, standing.index)
        )
        model = Description.model_validate_json(stored.document)
        entries.append(Entry(**dict(model) | dict(standing), model=stored.id, name=spec.name))
    entries.sort(key=lambda entry: entry.rank)
    return Results(**dict(ranking), dataset=dataset.id, models=entries)


def _document(request: Request, row: Row) -> bytes:
    report = request.url_for("read_comparison_report", id=row.id).path
    identity = {"id": row.id, "created_at": row.created_at, "report": report}
    return merged(orjson.dumps(identity), row.results)
