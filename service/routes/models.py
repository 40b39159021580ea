"""Training, listing, reading and deleting models."""

import re
from dataclasses import replace
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response

from api_schemas.jobs import Job
from api_schemas.models import Model
from api_schemas.pages import ModelPage, ModelQuery
from api_schemas.registry import Pruned, PruneQuery
from service.jobs.sources import TrainingRequest, Upload
from service.routes import bodies, openapi
from service.routes.dependencies import ModelDep, Name, Reference, ServicesDep, services_of
from service.routes.jobs import job_of
from service.routes.refreshes import REFRESH_CONTENT, receive_refresh
from service.routes.responses import Rendered, created
from service.routes.training_requests import TRAINING_CONTENT, receive_training_request
from service.storage import models, pruning
from service.storage.documents import Stored

router = APIRouter(prefix="/models", tags=["models"])

_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)
_AS_A_JOB: dict[int | str, dict[str, Any]] = {
    202: {"model": Job, "description": "The job, which `Location` points to."}
}
_PREFER = {
    "name": "Prefer",
    "in": "header",
    "description": "`respond-async` answers at once, with a job.",
    "schema": {"type": "string"},
}


@router.post(
    "",
    status_code=201,
    response_model=Model,
    responses=_AS_A_JOB,
    openapi_extra={
        "parameters": [_PREFER, openapi.IDEMPOTENCY_KEY, *openapi.READ_PARAMETERS],
        "requestBody": {"required": True, "content": TRAINING_CONTENT},
    },
)
async def train_model(request: Request) -> Response:
    """Fit and store a model on a file, a stored dataset, JSON rows or another model's path."""
    async with receive_training_request(request) as training:
        return await _train(request, training)


@router.post(
    "/{model}/refresh",
    status_code=201,
    response_model=Model,
    responses=_AS_A_JOB,
    openapi_extra={
        "parameters": [_PREFER, openapi.IDEMPOTENCY_KEY],
        "requestBody": {"required": True, "content": REFRESH_CONTENT},
    },
)
async def refresh_model(model: Reference, request: Request) -> Response:
    """Fit this model's spec to its dataset with rows appended, as a new model or version."""
    return await _train(request, await receive_refresh(request, model))


async def _train(request: Request, training: TrainingRequest) -> Response:
    source = training.source
    # A retry may send the same file under another name.
    unnamed = replace(source, filename=None) if isinstance(source, Upload) else source
    essence = replace(training, source=unnamed).to_json()
    if training.refreshes:
        # A retry by name finds the version that the first try made, whose spec may differ.
        refreshed = training.spec.name or training.refreshes
        essence = orjson.dumps([refreshed, training.source, training.force])
    runner, retry = services_of(request).runner, bodies.retry_of(request, essence)
    if not any(map(_RESPOND_ASYNC.search, request.headers.getlist("prefer"))):
        return created(request, "models", await runner.train(training, retry))
    job = job_of(await runner.submit(training, retry))
    response = created(request, "jobs", Stored(job.id, job.model_dump_json().encode()), 202)
    response.headers["Preference-Applied"] = "respond-async"
    return response


@router.get("", response_model=ModelPage)
async def list_models(query: Annotated[ModelQuery, Query()], services: ServicesDep) -> Response:
    """List the models, newest first and without their coefficients."""
    items, following = await services.ask(models.page, query.limit, query.cursor, query.filters)
    return Rendered(orjson.dumps({"items": [*map(orjson.Fragment, items)], "next": following}))


@router.get("/{model}", response_model=Model)
async def read_model(model: ModelDep) -> Response:
    """Get a model's spec, coefficients, metrics and warnings."""
    return Rendered(model.document())


@router.delete("/{model}", status_code=204)
async def delete_model(model: Reference, services: ServicesDep) -> None:
    """Delete one version, unless an alias points to it.

    A file that was sent with it is deleted too. A bare name means its newest version, so the
    example deletes what the refresh above made.
    """
    await services.change_registry(models.delete, model)


@router.delete("/{name}/versions")
async def prune_versions(
    name: Name, query: Annotated[PruneQuery, Query()], services: ServicesDep
) -> Pruned:
    """Delete a name's old versions that have no alias, and the appended datasets only they used."""
    return await services.change_registry(pruning.prune, name, query.keep, query.dry_run)
