"""Aliases such as `production`, which callers follow while operators move them."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from api_schemas.options import ModelName
from api_schemas.pages import PageQuery
from api_schemas.registry import Alias, Aliases, AliasHistory, AliasMove, AliasTarget
from service.routes.dependencies import Name, ServicesDep
from service.storage import aliases

router = APIRouter(prefix="/models/{name}/aliases", tags=["aliases"])

AliasName = Annotated[ModelName, Path(openapi_examples={"alias": {"value": "production"}})]


@router.put("/{alias}")
async def set_alias(name: Name, alias: AliasName, to: AliasTarget, services: ServicesDep) -> Alias:
    """Make or move an alias. Every worker and replica follows it before the answer is sent."""
    model = await services.change_registry(aliases.point, name, alias, to.version, to.force)
    return Alias(name=name, alias=alias, version=to.version, model=model)


@router.get("")
async def list_aliases(name: Name, services: ServicesDep) -> Aliases:
    """List a name's aliases, with the version that each points to."""
    return Aliases(
        items=[Alias(**row._mapping) for row in await services.ask(aliases.of_name, name)]
    )


@router.delete("/{alias}", status_code=204)
async def delete_alias(name: Name, alias: AliasName, services: ServicesDep) -> None:
    """Delete an alias. Its model and its history stay."""
    await services.change_registry(aliases.delete, name, alias)


@router.get("/{alias}/history")
async def read_alias_history(
    name: Name, alias: AliasName, query: Annotated[PageQuery, Query()], services: ServicesDep
) -> AliasHistory:
    """List the alias's moves, newest first. They outlast the alias and its versions."""
    rows, following = await services.ask(aliases.history, name, alias, query.limit, query.cursor)
    return AliasHistory(items=[AliasMove(**row._mapping) for row in rows], next=following)
