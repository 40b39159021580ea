"""The effect of each of a model's features."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api_schemas.effects import EffectsQuery, ModelEffects
from service.jobs import derived
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.responses import Rendered

router = APIRouter(prefix="/models", tags=["understanding"])


@router.get("/{model}/effects", response_model=ModelEffects)
async def read_effects(
    model: ModelDep, query: Annotated[EffectsQuery, Query()], services: ServicesDep
) -> Response:
    """How each feature and each pair moves the prediction, with the most important first."""
    return Rendered(await services.derive(model, derived.effects, query))
