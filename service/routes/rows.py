"""The rows that a request holds or names, for the routes that apply a model to them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from fastapi import Request
from pydantic import BaseModel

from api_schemas.datasets import ReadOptions
from api_schemas.predictions import InlineRows, PredictQuery, StoredRows
from service.errors import Invalid
from service.guards.keys import KeyScope, require_scope
from service.jobs import tasks
from service.jobs.sources import StoredDataset
from service.model.predictor import Purpose
from service.routes import bodies, openapi
from service.routes.dependencies import services_of
from service.routes.predicting import LOCAL_BYTES, in_worker, on_thread, scratch_file
from service.serving.bulk import RowsFile
from service.serving.cache import LoadedModel

# `run(purpose, function, *args)` calls `function(predictor, table, *args)`.
Run = Callable[..., Awaitable[Any]]


def takes(rows: list[Any], *parameters: openapi.Json) -> openapi.Json:
    schema = {"anyOf": [openapi.schema_of(InlineRows), openapi.schema_of(StoredRows)]}
    json = {"application/json": {"schema": schema, "example": {"rows": rows}}}
    return {
        "requestBody": {"required": True, "content": json | openapi.TABLE_CONTENT},
        "parameters": [*parameters, *openapi.READ_PARAMETERS],
    }


@lru_cache(64)
def parse_query(schema: type[BaseModel], query: bytes) -> tuple[Any, bool]:
    """Parses the query, and tells whether it has reading overrides."""
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    others = [pair for pair in pairs if pair[0] not in ReadOptions.model_fields]
    times = [time for name, given in others if name == "times" for time in given.split(",")]
    fields = dict(others) | ({"times": times} if times else {})
    return bodies.validated(schema, fields, "invalid_request"), others != pairs


@asynccontextmanager
async def received(request: Request, model: LoadedModel) -> AsyncIterator[Run]:
    """Gives a way to run functions on the rows: on a thread if they are few, or in a worker."""
    services, body = services_of(request), bodies.gathered_json(request)
    if body and len(body) <= LOCAL_BYTES and (dataset := _named_dataset(body)):
        # Explanations give away a row's values, and predictions and scores give away much.
        require_scope(request.scope, KeyScope.TRAIN, "naming a stored dataset")
        yield lambda *call: services.run(tasks.on_rows(model.record, dataset, *call))
        return
    async with bodies.receive_table(request) as upload:
        options = upload.options.model_copy(update={} if body is None else {"format": "json"})

        async def run(purpose: Purpose, function: Callable[..., Any], *args: Any) -> Any:
            assert isinstance(upload.content, bytes | Path)  # only a queued job stores its upload
            file = RowsFile(upload.content, options, purpose, services.limits)
            if table := await on_thread(file.read_if_small, model.predictor):
                return await on_thread(function, model.predictor, table, *args)
            with scratch_file(services) as scratch:  # a killed worker leaves its parts there
                return await in_worker(services, model, file.apply, scratch, function, *args)

        yield run


def _named_dataset(body: bytes) -> StoredDataset | None:
    """Gives the dataset that the body names. Any other body is left to the table reader."""
    members: dict[str, msgspec.Raw] = {}
    with suppress(Invalid):
        members = bodies.decode_json(body, dict[str, msgspec.Raw])
    members = {name: text for name, text in members.items() if bytes(text) != b"null"}
    if members.keys().isdisjoint(["rows", "dataset"]):
        return None
    if misplaced := [name for name in PredictQuery.model_fields if name in members]:
        detail = f"`{misplaced[0]}` belongs in the query, as in ?{misplaced[0]}=…."
        raise Invalid("invalid_request", detail)
    if "dataset" not in members:
        return None
    if "rows" in members or not isinstance(
        id := bodies.decode_json(bytes(members["dataset"])), str
    ):
        raise Invalid("invalid_request", "Send either `rows`, or the id of a `dataset` as text.")
    return StoredDataset(id)
