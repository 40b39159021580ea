"""The home page and /docs. Whatever they change, their scripts ask of the public routes."""

from dataclasses import dataclass
from typing import Annotated, Any, get_args

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from api_schemas.datasets import ReadOptions
from api_schemas.exports import ExportFormat
from api_schemas.models import ModelSummary
from api_schemas.pages import ModelQuery
from service.guards.keys import HELD_SCOPE, KeyScope
from service.routes import openapi
from service.routes.dependencies import ServicesDep
from service.routes.web.templating import page
from service.storage import aliases, models, traffic

router = APIRouter(include_in_schema=False)

_OVERRIDES = openapi.query_parameters(ReadOptions)


@dataclass(frozen=True)
class Version:
    model: ModelSummary
    aliases: list[str]


@router.get("/")
async def home(
    request: Request, query: Annotated[ModelQuery, Query()], services: ServicesDep
) -> HTMLResponse:
    may_train = request.scope[HELD_SCOPE] >= KeyScope.TRAIN
    listed = await services.ask(_listed, query, may_train)
    return page(
        request.scope,
        "home.html",
        **listed,
        filters=query.filters,
        may_train=may_train,
        keyless=services.settings.keyless,
        overrides=_OVERRIDES,
        formats=get_args(ExportFormat),
    )


@router.get("/docs")
async def docs(request: Request) -> HTMLResponse:
    return page(request.scope, "docs.html")


def _listed(db: sa.Connection, query: ModelQuery, may_train: bool) -> dict[str, Any]:
    """Groups a page of models by name. A version that has an alias is shown however old it is."""
    documents, following = models.page(db, query.limit, query.cursor, query.filters)
    found = {
        each.id: Version(each, []) for each in map(ModelSummary.model_validate_json, documents)
    }
    names = {each.model.name for each in found.values() if each.model.name and may_train}
    for alias in aliases.of_names(db, names):
        if alias.model not in found:
            for document in models.page(db, 1, None, {"id": alias.model})[0]:
                found[alias.model] = Version(ModelSummary.model_validate_json(document), [])
        if alias.model in found:
            found[alias.model].aliases.append(alias.alias)
    groups: dict[str | None, list[Version]] = {}
    for version in found.values():
        groups.setdefault(version.model.name, []).append(version)
    served = traffic.summaries(db, list(found)) if may_train else {}
    # Models without a name, such as those of comparisons, come last.
    ordered = sorted(groups.items(), key=lambda group: not group[0])
    return {"groups": ordered, "served": served, "next": following}
