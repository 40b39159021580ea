"""The home page and /docs. Whatever they change, their scripts ask of the public routes."""

from collections import defaultdict
from operator import itemgetter
from typing import Annotated, Any, get_args

import orjson
import sqlalchemy as sa
from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from api_schemas.datasets import ReadOptions
from api_schemas.exports import ExportFormat
from api_schemas.pages import ModelQuery
from service.guards.keys import HELD_SCOPE, KeyScope
from service.routes import openapi
from service.routes.dependencies import ServicesDep
from service.routes.web.templating import page
from service.storage import aliases, models, traffic

router = APIRouter(include_in_schema=False)

_OVERRIDES = openapi.query_parameters(ReadOptions)


class HomeQuery(ModelQuery, extra="ignore"):
    """A link that people pass on may gather parameters of its own."""


@router.get("/")
async def home(
    request: Request, query: Annotated[HomeQuery, Query()], services: ServicesDep
) -> HTMLResponse:
    may_train = request.scope[HELD_SCOPE] >= KeyScope.TRAIN
    await services.traffic.flush(review=True)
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
    found = {model["id"]: model for model in map(orjson.loads, documents)}
    names = {model["name"] for model in found.values() if model["name"] and may_train}
    labels = defaultdict(list)
    for alias in aliases.of_names(db, names):
        labels[alias.model].append(alias.alias)
    for older in labels.keys() - found.keys():
        for document in models.page(db, 1, None, {"id": older})[0]:
            found[older] = orjson.loads(document)
    groups = defaultdict(list)
    for model in sorted(found.values(), key=itemgetter("created_at"), reverse=True):
        groups[model["name"]].append(model | {"aliases": labels[model["id"]]})
    served = traffic.summaries(db, list(found)) if may_train else {}
    # Models without a name, such as those of comparisons, come last.
    ordered = sorted(groups.items(), key=lambda group: not group[0])
    return {"groups": ordered, "served": served, "next": following}
