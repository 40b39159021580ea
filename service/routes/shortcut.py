"""A way past the framework for predictions, since its layers take longer than they do."""

from types import SimpleNamespace

from fastapi import FastAPI, Request
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from service.errors import RiataError
from service.routes.open_inference import infer
from service.routes.predictions import predict
from service.routes.problems import answer_error

_HANDLERS = {
    "/models/{model}/predict": predict,
    "/v2/models/{model}/infer": infer,
    "/v2/models/{model}/versions/{version}/infer": infer,
}
_ROUTES = [(compile_path(path)[0], SimpleNamespace(path=path)) for path in _HANDLERS]


class Shortcut:
    """Reaches the handlers, and gives the errors, that the framework would."""

    def __init__(self, api: FastAPI) -> None:
        self.api = api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for pattern, route in _ROUTES if scope.get("method") == "POST" else ():
            if match := pattern.fullmatch(scope["path"]):
                scope.update(app=self.api, route=route, path_params=match.groupdict())
                request = Request(scope, receive)
                try:
                    response = await _HANDLERS[route.path](request, match["model"])
                except Exception as error:
                    response = await answer_error(request, error)
                    if not isinstance(error, RiataError | ClientDisconnect):
                        await response(scope, receive, send)
                        raise  # for the server to log
                return await response(scope, receive, send)
        return await self.api(scope, receive, send)
