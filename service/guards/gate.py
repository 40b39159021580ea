"""The guards as one ASGI layer. It is on the path of every prediction, so it builds no Request."""

import re
from typing import TYPE_CHECKING, Any

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import RiataError
from service.guards.bodies import HEADERS, bounded
from service.guards.browsers import SameOrigin
from service.guards.keys import Keyring

if TYPE_CHECKING:
    from fastapi import FastAPI

    from service.routes.shortcut import Shortcut
    from service.settings import Settings

# Probes and the documentation: they hold no one's data, and a browser fetches them without a key.
_PUBLIC = re.compile(
    r"/|/health(/\w+)?|/v2/health/\w+|/docs|/openapi\.json|/static-offline-docs/[\w.-]+"
)


def wrap(app: "Shortcut", settings: "Settings") -> ASGIApp:
    from service.routes.problems import problem_response

    access = SameOrigin(settings) if settings.keyless else Keyring(settings)
    _document_keys(app.api, optional=settings.keyless)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        # Of a header sent twice, the routes read the first, so that is the one to judge.
        method, path, headers = scope["method"], scope["path"], dict(reversed(scope["headers"]))
        scope[HEADERS] = headers
        path = path.removeprefix(scope.get("root_path", ""))
        try:
            if method not in ("GET", "HEAD") or not _PUBLIC.fullmatch(path):
                access.check(method, path, headers)
            if method != "GET":
                receive = await bounded(scope, receive, path, headers, settings)
        except RiataError as error:
            return await problem_response(error, path)(scope, receive, send)
        except ClientDisconnect:
            return None
        return await app(scope, receive, send)

    return guarded


def _document_keys(app: "FastAPI", optional: bool) -> None:
    """Give /docs its Authorize button."""
    describe = app.openapi

    def describe_with_keys() -> dict[str, Any]:
        document = describe()
        document.setdefault("components", {})["securitySchemes"] = {
            "key": {"type": "http", "scheme": "bearer", "description": "An API key."}
        }
        document["security"] = [{"key": []}, {}] if optional else [{"key": []}]
        for path, operations in document["paths"].items():
            if _PUBLIC.fullmatch(path) and "get" in operations:
                operations["get"]["security"] = []
        return document

    app.openapi = describe_with_keys  # type: ignore[method-assign]
