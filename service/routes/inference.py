"""Standard errors, tests and stability."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api_schemas.inference import InferenceQuery, ModelInference
from service.jobs import derived
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.responses import Rendered

router = APIRouter(prefix="/models", tags=["understanding"])


@router.get("/{model}/inference", response_model=ModelInference)
async def read_inference(
    model: ModelDep, query: Annotated[InferenceQuery, Query()], services: ServicesDep
) -> Response:
    """Tests and intervals for `ols` and `glm`; effect sizes and stability for every type."""
    return Rendered(await services.derive(model, derived.inference, query))
