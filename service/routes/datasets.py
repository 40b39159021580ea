"""Tables that are stored to be used many times."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api_schemas.datasets import Dataset
from api_schemas.pages import DatasetPage, DatasetSummary, PageQuery
from service.routes import bodies, openapi
from service.routes.dependencies import ServicesDep
from service.routes.responses import created, rendered
from service.storage import datasets
from service.storage.documents import dataset_document

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    openapi_extra={
        "parameters": [*openapi.READ_PARAMETERS, openapi.IDEMPOTENCY_KEY],
        "requestBody": {"required": True, "content": openapi.TABLE_CONTENT},
    },
)
async def upload_dataset(request: Request, services: ServicesDep) -> Response:
    """Store a table. The answer says how it was read, and profiles each column."""
    bodies.refuse_unknown_overrides(request)
    async with bodies.receive_table(request) as upload:
        retry = bodies.retry_of(
            request, (upload.sha256 + upload.options.model_dump_json()).encode()
        )
        dataset = await services.workshop.run("store_dataset", upload, retry, writes=True)
    return created(request, "datasets", dataset)


@router.get("")
async def list_datasets(query: Annotated[PageQuery, Query()], services: ServicesDep) -> DatasetPage:
    rows, following = await services.ask(datasets.page, query.limit, query.cursor)
    return DatasetPage(items=[DatasetSummary(**row._mapping) for row in rows], next=following)


@router.get("/{id}", response_model=Dataset)
async def read_dataset(id: str, services: ServicesDep) -> Response:
    stored = await asyncio.to_thread(dataset_document, await services.ask(datasets.find, id))
    return rendered(stored.document)


@router.delete("/{id}", status_code=204)
async def delete_dataset(id: str, services: ServicesDep) -> None:
    """Refused while a model or an unfinished job uses it."""
    await asyncio.to_thread(services.store.remove, datasets.delete, id)
