"""What can be asked of a stored model in JSON: its path, its tests and its effects."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api_schemas.effects import EffectsQuery, ModelEffects
from api_schemas.inference import InferenceQuery, ModelInference
from api_schemas.paths import CoefficientPath, PathQuery
from service.jobs import derived
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.responses import Rendered

router = APIRouter(prefix="/models", tags=["understanding"])


@router.get("/{model}/coef-path", response_model=CoefficientPath)
async def read_path(
    model: ModelDep, query: Annotated[PathQuery, Query()], services: ServicesDep
) -> Response:
    """Get the coefficients at each alpha or step. OLS gets the ridge path that ends at it."""
    return Rendered(await services.derive(model, derived.path, query))


@router.get("/{model}/inference", response_model=ModelInference)
async def read_inference(
    model: ModelDep, query: Annotated[InferenceQuery, Query()], services: ServicesDep
) -> Response:
    """Get effect sizes and stability for any type, and tests and intervals for `ols` and `glm`."""
    return Rendered(await services.derive(model, derived.inference, query))


@router.get("/{model}/effects", response_model=ModelEffects)
async def read_effects(
    model: ModelDep, query: Annotated[EffectsQuery, Query()], services: ServicesDep
) -> Response:
    """Get how each feature and each pair moves the prediction, with the most important first."""
    return Rendered(await services.derive(model, derived.effects, query))
