"""A way past the framework for predictions, since its layers take longer than they do."""

import re
from types import SimpleNamespace

from fastapi import FastAPI, Request
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from service.errors import RiataError
from service.routes.open_inference import infer
from service.routes.predictions import predict

_ROUTES = [
    (re.compile(path.format(model="(?P<model>[^/]+)")), SimpleNamespace(path=path), handler)
    for path, handler in [("/models/{model}/predict", predict), ("/v2/models/{model}/infer", infer)]
]


class Shortcut:
    """Reaches the handlers, and gives the errors, that the framework would."""

    def __init__(self, api: FastAPI) -> None:
        self.api = api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for pattern, route, handler in _ROUTES if scope.get("method") == "POST" else ():
            if match := pattern.fullmatch(scope["path"]):
                scope.update(app=self.api, route=route, path_params=match.groupdict())
                request = Request(scope, receive)
                try:
                    response = await handler(request)
                except Exception as error:
                    response = await self.api.exception_handlers[Exception](request, error)  # type: ignore[misc]
                    if not isinstance(error, RiataError | ClientDisconnect):
                        await response(scope, receive, send)
                        raise  # for the server to log
                return await response(scope, receive, send)
        return await self.api(scope, receive, send)
