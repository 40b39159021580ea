"""A model's plots, as pictures or as data."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from api_schemas.plots import CLASSIFIER_PLOTS, Plot, PlotName, PlotOptions, PlotQuery
from service.analysis.plots.coefficients import ScaledCoefficients, side_by_side
from service.errors import Invalid
from service.jobs import derived
from service.jobs.services import Services
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.responses import PICTURES, Rendered, picture_response
from service.serving.cache import LoadedModel
from service.wording import model_label

router = APIRouter(prefix="/models", tags=["understanding"])

_OF_ROWS: tuple[PlotName, ...] = ("predicted-actual", "residuals", "survival", *CLASSIFIER_PLOTS)
_TAKEN_BY: dict[str, tuple[PlotName, ...]] = {
    "output": ("coef-path", "coefficients", "effects", "contours", *_OF_ROWS),
    "rows": _OF_ROWS,
    "top": ("coef-path", "coefficients", "effects"),
    "models": ("coefficients",),
    "features": ("contours",),
    "budget": ("contours",),
}


@router.get("/{model}/plots/{plot}", response_model=Plot, responses={200: PICTURES})
async def read_plot(
    model: ModelDep,
    plot: Annotated[PlotName, Path(openapi_examples={"path": {"value": "coef-path"}})],
    query: Annotated[PlotQuery, Query()],
    services: ServicesDep,
) -> Response:
    """Get a plot as a picture or as data. It is computed on the first request, and stored."""
    options = _options_for(plot, query)
    if options.models:
        data = await _beside_others(services, model, options)
    else:
        data = await services.derive(model, derived.plot, (plot, options))
    if query.format == "json":
        return Rendered(data.encode())
    picture = await services.derive(model, derived.picture, (data, query.format))
    return picture_response(picture, query.format)


async def coefficients_of(
    services: Services, model: LoadedModel, output: str | None
) -> ScaledCoefficients:
    return await services.derive(model, derived.coefficients, output)


def label_of(model: LoadedModel) -> str:
    record = model.record
    return model_label(record.name, record.version, record.id, model.description["spec"])


def _options_for(plot: PlotName, query: PlotQuery) -> PlotOptions:
    given = query.model_dump(exclude={"format"}, exclude_defaults=True)
    for name in given:
        if plot not in _TAKEN_BY[name]:
            takers = ", ".join(_TAKEN_BY[name])
            detail = (
                f"`{name}` does not apply to `{plot}`. Remove it, or ask for a plot that takes "
                f"it: {takers}."
            )
            raise Invalid("invalid_request", detail)
    return PlotOptions(**given)


async def _beside_others(services: Services, model: LoadedModel, options: PlotOptions) -> str:
    found = [model, *[await services.cache.find(reference) for reference in options.models]]
    models = [
        (label_of(each), await coefficients_of(services, each, options.output))
        for each in {each.record.id: each for each in found}.values()
    ]
    return (await asyncio.to_thread(side_by_side, models, options.top)).model_dump_json()
