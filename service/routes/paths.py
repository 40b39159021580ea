"""A model's coefficient path."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api_schemas.paths import CoefficientPath, PathQuery
from service.jobs import derived
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.responses import Rendered

router = APIRouter(prefix="/models", tags=["understanding"])


@router.get("/{model}/coef-path", response_model=CoefficientPath)
async def read_path(
    model: ModelDep, query: Annotated[PathQuery, Query()], services: ServicesDep
) -> Response:
    """The coefficients at each alpha or step. For OLS, the ridge path that ends at it."""
    return Rendered(await services.derive(model, derived.path, query))
