"""The parts of the OpenAPI document that FastAPI cannot infer: errors, and streamed bodies."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from api_schemas import examples
from api_schemas.datasets import ReadOptions
from api_schemas.errors import Problem, ProtocolError
from service.guards.gate import PUBLIC
from service.routes.problems import MEDIA_TYPE, is_protocol_path

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_BYTES = "application/octet-stream"
_MEANINGS = {
    401: "The request has no API key, or an unknown one.",
    403: "The key's scope, or the request's origin, does not allow this.",
    404: "What the request names does not exist.",
    409: "The request conflicts with something that is in use, was cancelled or was sent before.",
    413: "The request exceeds a limit.",
    422: "The data, the spec or a parameter is at fault.",
    429: "The queue is full. Try again after `Retry-After` seconds.",
    500: "The service failed through a fault of its own.",
    503: "Storage or a worker failed, or the service is starting.",
    507: "The disk is full.",
}
# The HTTP server gives this answer itself, before any route is known.
_UNPARSED = {
    "description": "The request is not valid HTTP, or its URL is over 64 KiB.",
    "content": {"text/plain": {"schema": {"type": "string"}}},
}
_referred_to: dict[type[BaseModel], None] = {}


def schema_of(model: type[BaseModel]) -> Json:
    """A reference for `openapi_extra`; the model is added to the document's components."""
    _referred_to[model] = None
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def query_parameters(model: type[BaseModel]) -> list[Json]:
    """The model's fields as optional parameters, for a route that parses its own query."""
    return [
        {
            "name": name,
            "in": "query",
            "description": field["description"],
            "schema": field["anyOf"][0] if "anyOf" in field else field,
        }
        for name, field in model.model_json_schema()["properties"].items()
    ]


def form(**fields: Json) -> Json:
    properties = {"file": BINARY, **fields}
    return {"schema": {"type": "object", "properties": properties, "required": [*properties]}}


BINARY = {"type": "string", "format": "binary"}
TABLE_CONTENT = {
    "text/csv": {"schema": {"type": "string"}, "example": examples.CSV},
    "multipart/form-data": form(),
    _BYTES: {"schema": BINARY},
}
READ_PARAMETERS = query_parameters(ReadOptions)
LONGEST_KEY = 255
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry with the same key gets the first request's result.",
    "schema": {"type": "string", "maxLength": LONGEST_KEY},
}


def complete_document(app: FastAPI, keyless: bool) -> None:
    infer = app.openapi

    def describe() -> Json:
        if app.openapi_schema is None:
            _complete(infer())
            _describe_keys(infer(), keyless)
        return infer()

    app.openapi = describe  # type: ignore[method-assign]


def _complete(document: Json) -> None:
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            # They become a generated method's arguments, so the path's go first, in its order.
            parameters = operation.get("parameters", [])
            parameters.sort(key=lambda each: len(path.partition(f"{{{each['name']}}}")[0]))
            responses = operation["responses"]
            if "HTTPValidationError" in str(responses.get("422")):
                del responses["422"]
            # A generated client parses every answer as the first type, so a file's must be bytes.
            content = responses.get("200", {}).get("content", {})
            if method == "get" and {"schema": BINARY} in content.values():
                responses["200"]["content"] = {_BYTES: {"schema": BINARY}} | content
            for status in _refusals(method, path, operation):
                responses.setdefault(str(status), _error_response(status, path))
            if parameters:
                responses["400"] = _UNPARSED
    schemas = document["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    _, extra = models_json_schema(
        [(model, "validation") for model in _referred_to], ref_template=_REFERENCE
    )
    document["components"]["schemas"] = dict(sorted((extra["$defs"] | schemas).items()))
    _suit_generators(document)


def _suit_generators(node: Any, in_union: bool = False) -> None:
    """Respells what the generators of clients misread: `const`, and a union within a union."""
    if isinstance(node, list):
        for item in node:
            _suit_generators(item, in_union)
    if not isinstance(node, dict):
        return
    if "const" in node and "type" in node:
        node["enum"] = [node.pop("const")]
    is_union = sum(member.get("type") != "null" for member in node.get("anyOf", ())) > 1
    if is_union and in_union:
        del node["anyOf"]
    for child in node.values():
        _suit_generators(child, in_union or is_union)


def _describe_keys(document: Json, optional: bool) -> None:
    """Gives /docs its Authorize button."""
    document["components"]["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "An API key."}
    }
    document["security"] = [{"key": []}, {}] if optional else [{"key": []}]
    for path, operations in document["paths"].items():
        if PUBLIC.fullmatch(path) and "get" in operations:
            operations["get"]["security"] = []


def _refusals(method: str, path: str, operation: Json) -> list[int]:
    if "health" in path:
        return [503]
    statuses = {401, 403, 500, 503}
    if "{" in path:
        statuses.add(404)
    if operation.get("parameters"):
        statuses.add(422)
    if method != "get":
        statuses |= {409, 413, 422, 507}
    if method == "post" or (method == "get" and "}/" in path):  # these may need a worker
        statuses |= {404, 413, 422, 429}
    return sorted(statuses)


def _error_response(status: int, path: str) -> Json:
    media_type, model = (
        ("application/json", ProtocolError) if is_protocol_path(path) else (MEDIA_TYPE, Problem)
    )
    return {"description": _MEANINGS[status], "content": {media_type: {"schema": schema_of(model)}}}
