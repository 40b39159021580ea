"""Tables that are stored to be used many times."""

import asyncio
import codecs
from typing import Annotated

import orjson
from fastapi import APIRouter, Query, Request, Response

from api_schemas import examples
from api_schemas.datasets import Dataset, DatasetLabels
from api_schemas.growth import DatasetReference
from api_schemas.pages import DatasetPage, DatasetQuery, DatasetSummary
from service.jobs import tasks
from service.jobs.sources import DatasetUri, Upload
from service.routes import bodies, openapi
from service.routes.dependencies import ServicesDep, services_of
from service.routes.responses import Rendered, created
from service.storage import datasets
from service.storage.documents import dataset_document

router = APIRouter(prefix="/datasets", tags=["datasets"])

Repeat = Annotated[bool, Query(description="Append rows even if the dataset holds them already.")]

_LABELS = tuple(DatasetLabels.model_fields)
_LONGEST_REFERENCE = 2**15


def _takes(example: str) -> openapi.Json:
    content = openapi.TABLE_CONTENT | {
        "text/csv": openapi.TABLE_CONTENT["text/csv"] | {"example": example},
        "application/json": {"schema": openapi.schema_of(DatasetReference)},
    }
    return {
        "parameters": [
            *openapi.READ_PARAMETERS,
            openapi.IDEMPOTENCY_KEY,
            *openapi.query_parameters(DatasetLabels),
        ],
        "requestBody": {"required": True, "content": content},
    }


@router.post("", status_code=201, response_model=Dataset, openapi_extra=_takes(examples.CSV))
async def upload_dataset(request: Request) -> Response:
    """Store a table, sent or named by `uri`. The answer says how it was read, and profiles it."""
    bodies.refuse_unknown_overrides(request, *_LABELS)
    return await _store(request)


@router.post(
    "/{id}/rows", status_code=201, response_model=Dataset, openapi_extra=_takes(examples.LATER_CSV)
)
async def append_rows(
    id: str, request: Request, services: ServicesDep, repeat: Repeat = False
) -> Response:
    """Make a new dataset of this one's rows and then these. This one stays as it is."""
    await services.ask(datasets.require, id, False)
    bodies.refuse_unknown_overrides(request, "repeat", *_LABELS)
    return await _store(request, id, repeat)


@router.get("")
async def list_datasets(
    query: Annotated[DatasetQuery, Query()], services: ServicesDep
) -> DatasetPage:
    """List the datasets, newest first."""
    rows, following = await services.ask(datasets.page, query.limit, query.cursor, query.filters)
    return DatasetPage(items=[DatasetSummary(**row._mapping) for row in rows], next=following)


@router.get("/{id}", response_model=Dataset)
async def read_dataset(id: str, services: ServicesDep) -> Response:
    """Get a dataset's columns, its warnings, and how its file was read."""
    stored = await asyncio.to_thread(dataset_document, await services.ask(datasets.find, id))
    return Rendered(stored.document)


@router.delete("/{id}", status_code=204)
async def delete_dataset(id: str, services: ServicesDep) -> None:
    """Delete a dataset, unless a model or an unfinished job uses it."""
    await asyncio.to_thread(services.store.remove, datasets.delete, id)


async def _store(request: Request, parent: str | None = None, repeat: bool = False) -> Response:
    async with bodies.receive_upload(request, *_LABELS) as (upload, fields):
        given = dict(request.query_params)
        given |= {name: text.decode(errors="replace") for name, text in fields.items()}
        source: Upload | DatasetUri = upload
        if reference := _reference_in(upload):
            source = DatasetUri(reference.uri, upload.options)
            given |= reference.model_dump(exclude_none=True)
        labels = bodies.validated(DatasetLabels, given, "invalid_request")
        essence = upload.sha256 + upload.options.model_dump_json() + (parent or "")
        essence += labels.name or ""
        retry = bodies.retry_of(request, essence.encode())
        task = tasks.store_dataset(source, labels, retry, parent, repeat)
        dataset = await services_of(request).finish(task)
    return created(request, "datasets", dataset)


def _reference_in(upload: Upload) -> DatasetReference | None:
    """JSON may also be a table, but a table's `uri` would be a column, and not one text."""
    if isinstance(upload.content, bytes) and len(upload.content) < _LONGEST_REFERENCE:
        try:
            body = orjson.loads(upload.content.removeprefix(codecs.BOM_UTF8))
        except orjson.JSONDecodeError:
            return None
        if isinstance(body, dict) and not isinstance(body.get("uri", []), list | dict):
            return bodies.validated(DatasetReference, body, "invalid_request")
    return None
