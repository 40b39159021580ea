"""Ranking several specs on one dataset."""

from fastapi import APIRouter, Request

from api_schemas import examples
from api_schemas.comparisons import Comparison, ComparisonRequest, Entry, Ranking
from api_schemas.models import Description
from service.jobs.sources import StoredDataset, TrainingOrder
from service.routes import bodies
from service.routes.dependencies import ServicesDep
from service.routes.openapi import schema_of
from service.routes.reports import keep_comparison
from service.storage import models

router = APIRouter(tags=["understanding"])

_EXAMPLE = {
    "model": examples.MODEL_NAME,
    "specs": [{"type": kind, "target": examples.SPEC["target"]} for kind in ("ols", "lasso-cv")],
}
_CONTENT = {"application/json": {"schema": schema_of(ComparisonRequest), "example": _EXAMPLE}}


@router.post("/comparisons", openapi_extra={"requestBody": {"required": True, "content": _CONTENT}})
async def compare_specs(request: Request, services: ServicesDep) -> Comparison:
    """Refit each spec on the same folds and rank them. Each is also trained and stored."""
    asked = bodies.validated(ComparisonRequest, await bodies.read_json(request), "invalid_spec")
    if asked.dataset is None:
        dataset = StoredDataset((await services.ask(models.find, asked.model)).dataset)
    else:
        dataset = StoredDataset(asked.dataset)
    ranking: Ranking = await services.on_table(
        dataset, "service.training.comparisons:rank_specs", asked, services.limits
    )
    entries = []
    for standing in sorted(ranking.standings, key=lambda standing: standing.index):
        spec = ranking.specs[standing.index]
        order = TrainingOrder(spec, dataset, keep_dataset=asked.model is None)
        stored = await services.runner.train(order)
        model = Description.model_validate_json(stored.document)
        entries.append(Entry(**dict(model) | dict(standing), model=stored.id))
    entries.sort(key=lambda entry: entry.rank)
    report = request.url_for("read_comparison_report", best=entries[0].model).path
    comparison = Comparison(
        dataset=dataset.id, cv=ranking.cv, metric=ranking.metric, models=entries, report=report
    )
    await keep_comparison(services, comparison)
    return comparison
