"""Ranking several specs on one dataset."""

from fastapi import APIRouter, Request

from api_schemas.comparisons import Comparison, ComparisonRequest, Entry, Ranking
from api_schemas.models import Description
from service.jobs.sources import StoredDataset, TrainingOrder
from service.routes import bodies
from service.routes.dependencies import ServicesDep
from service.routes.openapi import schema_of

router = APIRouter(tags=["understanding"])

_BODY = {
    "required": True,
    "content": {"application/json": {"schema": schema_of(ComparisonRequest)}},
}


@router.post("/comparisons", openapi_extra={"requestBody": _BODY})
async def compare_specs(request: Request, services: ServicesDep) -> Comparison:
    """Refit each spec on the same folds and rank them. Each is also trained and stored."""
    asked = bodies.validated(ComparisonRequest, await bodies.read_json(request), "invalid_spec")
    dataset = StoredDataset(asked.dataset)
    ranking: Ranking = await services.on_table(
        dataset, "service.training.comparisons:rank_specs", asked, services.limits
    )
    entries = []
    for standing in sorted(ranking.standings, key=lambda standing: standing.index):
        stored = await services.runner.train(TrainingOrder(ranking.specs[standing.index], dataset))
        model = Description.model_validate_json(stored.document)
        entries.append(Entry(**dict(model), **dict(standing), model=stored.id))
    entries.sort(key=lambda entry: entry.rank)
    return Comparison(dataset=asked.dataset, cv=ranking.cv, metric=ranking.metric, models=entries)
