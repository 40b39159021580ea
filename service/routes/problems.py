"""Every error as an RFC 9457 problem, or in the Open Inference Protocol's form under /v2."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path

from api_schemas.errors import Problem
from api_schemas.specs import SPEC_TYPES
from service import errors
from service.errors import Invalid, RiataError
from service.storage import failures

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type, int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
    errors.StorageFull: 507,
    errors.RiataError: 500,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_MOST_FAULTS_NAMED = 5
_CALLER_LEFT = 499


def is_protocol_path(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


def problem_of(error: RiataError, status: int | None = None) -> Problem:
    status = status or next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    return Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=error.code,
        detail=_encodable(error.detail),
        column=error.column and _encodable(error.column),
        row=error.row,
    )


def problem_response(error: RiataError, path: str, status: int | None = None) -> Response:
    problem = problem_of(error, status)
    headers = _HEADERS.get(problem.status)
    if is_protocol_path(path):
        body = json.dumps({"error": problem.detail})
        return Response(body, problem.status, headers, "application/json")
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def invalid(code: str, faults: Sequence[Mapping[str, Any]], *within: str) -> Invalid:
    """Pydantic's faults as one error. `within` is where the validated value sits."""
    sentences = [_sentence(fault, within) for fault in faults[:_MOST_FAULTS_NAMED]]
    if len(faults) > _MOST_FAULTS_NAMED:
        sentences.append(f"There are {len(faults) - _MOST_FAULTS_NAMED} more faults.")
    return Invalid(code, " ".join(sentences))


def handle_errors(app: FastAPI) -> None:
    for kind in (RiataError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer_error)


async def answer_error(request: Request, error: Exception) -> Response:
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    if isinstance(error, ClientDisconnect):
        return Response(status_code=_CALLER_LEFT)
    if isinstance(error, HTTPException):
        return _refusal(request, error, path)
    if isinstance(error, RequestValidationError):
        in_spec = any(part in SPEC_TYPES for fault in error.errors() for part in fault["loc"])
        error = invalid("invalid_spec" if in_spec else "invalid_request", error.errors())
    return problem_response(
        error if isinstance(error, RiataError) else failures.internal_error(), path
    )


def _refusal(request: Request, error: HTTPException, path: str) -> Response:
    """Answers a request that the framework refused before any route ran."""
    if isinstance(error.__cause__, RiataError):
        return problem_response(error.__cause__, path)
    if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        allowed = _methods_at(request.app, path)
        refusal = RiataError(
            "method_not_allowed", f"This path takes {allowed}, not {request.method}."
        )
        response = problem_response(refusal, path, error.status_code)
        response.headers["Allow"] = allowed
        return response
    if error.status_code == HTTPStatus.NOT_FOUND:
        detail = f"There is no route {path[:200]}. /docs lists the routes."
        return problem_response(errors.NotFound("route_not_found", detail), path)
    return problem_response(Invalid("invalid_request", f"{error.detail}."), path)


def _methods_at(app: FastAPI, path: str) -> str:
    """Starlette names the methods of the first route that matches, but each has its own route."""
    methods = {
        method.upper()
        for template, operations in app.openapi()["paths"].items()
        if compile_path(template)[0].match(path)
        for method in operations
    }
    return ", ".join(sorted(methods)) or "GET"


def _sentence(fault: Mapping[str, Any], within: Sequence[str]) -> str:
    path = [str(part)[:100] for part in (*within, *fault["loc"]) if part not in SPEC_TYPES]
    place = ".".join(path[1:] if path[1:] and path[0] in ("body", "query", "path") else path)
    match fault["type"]:
        case "missing":
            return f"`{place}` is required."
        case "extra_forbidden":
            return f"`{place}` is not a known field. Check its spelling, or remove it."
        case "union_tag_invalid" | "union_tag_not_found":
            return f"`{place}.type` must be one of: {', '.join(SPEC_TYPES)}."
    message = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    return f"`{place}`: {message}." if place else f"{message}."


def _encodable(text: str) -> str:
    """A caller's JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()
