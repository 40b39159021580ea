"""Pages to read and to pass on: about one model, or about a comparison."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path
from fastapi.responses import HTMLResponse

from api_schemas.comparisons import Comparison
from api_schemas.plots import MAX_SIDE_BY_SIDE
from service.errors import Invalid, NotFound
from service.jobs.services import Services
from service.reports.kept import Keeping
from service.reports.plots.coefficients import side_by_side
from service.reports.wording import entry_label
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.plots import effects_of

router = APIRouter(tags=["understanding"], default_response_class=HTMLResponse)


@router.get("/models/{model}/report")
async def read_report(model: ModelDep, services: ServicesDep) -> HTMLResponse:
    """One self-contained page: what was fitted, how well, its coefficients and its plots."""
    record = model.record
    identity = {key: getattr(record, key) for key in ("id", "name", "version", "created_at")}
    return _page(await services.derive(model, "report", identity))


@router.get("/comparisons/{best}/report")
async def read_comparison_report(
    best: Annotated[str, Path(description="The id of the model that it ranked first.")],
    services: ServicesDep,
) -> HTMLResponse:
    """A comparison as a page. `POST /comparisons` answers this path as `report`."""
    model = await services.cache.find(best)
    comparison = await services.derive(model, "comparison", Keeping())
    bars = await _coefficients(services, Comparison.model_validate_json(comparison))
    return _page(await services.derive(model, "comparison-report", (comparison, bars)))


async def keep_comparison(services: Services, comparison: Comparison) -> None:
    best = await services.cache.find(comparison.models[0].model)
    await services.derive(best, "comparison", Keeping(comparison=comparison.model_dump_json()))


async def _coefficients(services: Services, comparison: Comparison) -> str | None:
    """Of the leading models that are still stored and are on the best one's scale."""
    models = []
    for entry in comparison.models[:MAX_SIDE_BY_SIDE]:
        with suppress(NotFound):
            effects = await effects_of(services, await services.cache.find(entry.model), None)
            models.append((entry_label(entry), effects))
    models = [each for each in models if each[1]["on"] == models[0][1]["on"]]
    with suppress(Invalid):  # every coefficient is zero
        return (await asyncio.to_thread(side_by_side, models)).model_dump_json() if models else None
    return None


def _page(page: dict[str, str]) -> HTMLResponse:
    headers = {"Content-Security-Policy": page["policy"], "X-Content-Type-Options": "nosniff"}
    return HTMLResponse(page["html"], headers=headers)
