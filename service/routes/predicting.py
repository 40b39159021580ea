"""What the routes that predict have in common: where the work runs, and how answers leave."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from fastapi import Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute

from service.jobs.services import Services
from service.serving.bulk import with_predictor
from service.serving.cache import LoadedModel
from service.serving.uncertainty import State
from service.storage.failures import explained

# Parsing holds the interpreter's lock, on a thread too. Past this it goes to a worker process.
LOCAL_BYTES = 2**22
# Arithmetic on more values than this leaves the event loop.
INLINE_CELLS = 2**19

_CHUNK_BYTES = 2**20


class BareRoute(APIRoute):
    """Calls its handler with the request alone. Its dependencies only describe it in OpenAPI.

    Solving dependencies would take longer than a prediction does.
    """

    def get_route_handler(self) -> Any:
        return self.endpoint


async def uncertainty_of(services: Services, model: LoadedModel) -> State:
    kind = "calibration" if model.predictor.target.classes else "intervals"
    return model.state.get("uncertainty") or await services.derive(model, kind)


async def calibration_of(services: Services, model: LoadedModel) -> State | None:
    return await uncertainty_of(services, model) if model.predictor.target.classes else None


async def off_the_loop(
    services: Services, model: LoadedModel, size: int, function: Callable[..., Any], *args: Any
) -> Any:
    """`function(predictor, *args)`, on a body of `size` bytes."""
    if size > LOCAL_BYTES:
        return await services.on_model(model, with_predictor, function, *args)
    with explained("scratch folder"):
        return await asyncio.to_thread(function, model.predictor, *args)


def file_response(path: Path, media_type: str, headers: dict[str, str]) -> Response:
    """The file is open once this returns, so its name can go at once."""
    size = path.stat().st_size
    if size <= _CHUNK_BYTES:
        return Response(path.read_bytes(), 200, headers, media_type)
    headers = headers | {"Content-Length": str(size)}
    return StreamingResponse(_chunks(path.open("rb")), 200, headers, media_type)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
