"""Aliases such as `production`, which callers follow while operators move them."""

from typing import Annotated

from fastapi import APIRouter, Path

from api_schemas import examples
from api_schemas.options import ModelName
from api_schemas.registry import Alias, Aliases, AliasTarget
from service.routes.dependencies import ServicesDep
from service.storage import aliases

router = APIRouter(prefix="/models/{name}/aliases", tags=["aliases"])

Name = Annotated[ModelName, Path(openapi_examples={"name": {"value": examples.MODEL_NAME}})]
AliasName = Annotated[ModelName, Path(openapi_examples={"alias": {"value": "production"}})]


@router.put("/{alias}")
async def set_alias(name: Name, alias: AliasName, to: AliasTarget, services: ServicesDep) -> Alias:
    """Make or move an alias. Every worker and replica follows it before the answer is sent."""
    model = await services.change_registry(aliases.point, name, alias, to.version, to.force)
    return Alias(name=name, alias=alias, version=to.version, model=model)


@router.get("")
async def list_aliases(name: Name, services: ServicesDep) -> Aliases:
    return Aliases(
        items=[Alias(**row._mapping) for row in await services.ask(aliases.of_name, name)]
    )


@router.delete("/{alias}", status_code=204)
async def delete_alias(name: Name, alias: AliasName, services: ServicesDep) -> None:
    await services.change_registry(aliases.delete, name, alias)
