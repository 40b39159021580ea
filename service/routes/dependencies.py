"""What routes ask for. All are coroutines, since FastAPI would run a plain function on a thread."""

from typing import Annotated

from fastapi import Depends, Path, Request

from api_schemas import examples
from api_schemas.options import ModelName
from service.jobs.services import Services
from service.serving.cache import LoadedModel

Name = Annotated[ModelName, Path(openapi_examples={"name": {"value": examples.MODEL_NAME}})]
Reference = Annotated[
    str,
    Path(
        description="An id, a name (its newest version), `name:3` or `name@alias`.",
        openapi_examples={"name": {"value": examples.MODEL_NAME}},
    ),
]


def services_of(request: Request) -> Services:
    return request.scope["app"].state["services"]  # an attribute is slower to find


async def find_model(request: Request, model: Reference) -> LoadedModel:
    return await services_of(request).cache.find(model)


async def _services(request: Request) -> Services:
    return services_of(request)


ServicesDep = Annotated[Services, Depends(_services)]
ModelDep = Annotated[LoadedModel, Depends(find_model)]
