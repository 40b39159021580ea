"""Pages to read and to pass on: about one model, or about a comparison."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from api_schemas.comparisons import Results
from api_schemas.plots import MAX_SIDE_BY_SIDE
from service.analysis.plots.coefficients import side_by_side
from service.analysis.reports.comparison_labels import entry_labels
from service.callers import while_caller_waits
from service.errors import Invalid, NotFound
from service.jobs import derived, tasks
from service.jobs.services import Services
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.plots import coefficients_of
from service.serving.cache import Sized
from service.storage import comparisons

router = APIRouter(tags=["understanding"], default_response_class=HTMLResponse)


@router.get("/models/{model}/report")
async def read_report(model: ModelDep, services: ServicesDep) -> HTMLResponse:
    """Get one self-contained page on what was fitted and how well, with coefficients and plots."""
    record = model.record
    identity = {key: getattr(record, key) for key in ("id", "name", "version", "created_at")}
    return _page(await services.derive(model, derived.report, identity))


@router.get("/comparisons/{id}/report")
async def read_comparison_report(id: str, services: ServicesDep) -> HTMLResponse:
    """Get a comparison as a page. `POST /comparisons` gives this path as `report`."""
    document = (await services.ask(comparisons.find, id)).results
    bars = await _coefficients(services, Results.model_validate_json(document))

    async def render() -> Sized:
        page = await services.finish(tasks.comparison_page(document, bars))
        return page, len(page["html"])

    return _page(await while_caller_waits(services.cache.get((id, "comparison", bars), render)))


async def _coefficients(services: Services, results: Results) -> str | None:
    """Plots the coefficients of the leading models that are stored and share the best's scale."""
    models = []
    for entry, label in zip(
        results.models[:MAX_SIDE_BY_SIDE], entry_labels(results.models), strict=False
    ):
        with suppress(NotFound):
            scaled = await coefficients_of(services, await services.cache.find(entry.model), None)
            models.append((label, scaled))
    models = [each for each in models if each[1]["on"] == models[0][1]["on"]]
    with suppress(Invalid):  # every coefficient is zero
        return (await asyncio.to_thread(side_by_side, models)).model_dump_json() if models else None
    return None


def _page(page: dict[str, str]) -> HTMLResponse:
    headers = {"Content-Security-Policy": page["policy"], "X-Content-Type-Options": "nosniff"}
    return HTMLResponse(page["html"], headers=headers)
