"""A way past the router for predictions, since finding their route takes longer than they do."""

import re
from types import SimpleNamespace

from fastapi import FastAPI, Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import RiataError
from service.routes.open_inference import infer
from service.routes.predictions import predict

_ROUTES = [
    (re.compile(path.format(model="(?P<model>[^/]+)")), SimpleNamespace(path=path), handler)
    for path, handler in [("/models/{model}/predict", predict), ("/v2/models/{model}/infer", infer)]
]


def with_shortcut(app: FastAPI) -> FastAPI:
    app.add_middleware(_shortcut)
    return app


def _shortcut(app: ASGIApp) -> ASGIApp:
    """Reaches the handlers, and gives the errors, that the router would."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        for pattern, route, handler in _ROUTES if scope.get("method") == "POST" else ():
            if match := pattern.fullmatch(scope["path"]):
                scope.update(route=route, path_params=match.groupdict())
                request = Request(scope, receive)
                try:
                    response = await handler(request)
                except (RiataError, ClientDisconnect) as error:
                    response = await request.app.exception_handlers[RiataError](request, error)
                await response(scope, receive, send)
                return
        await app(scope, receive, send)

    return serve
