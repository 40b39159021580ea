"""What the routes that predict have in common: where the work runs, and how answers leave."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.responses import StreamingResponse

from service.jobs import derived, tasks
from service.jobs.lease import remove
from service.jobs.services import Services
from service.model.state import State
from service.serving.cache import LoadedModel
from service.serving.spooling import chunks_of
from service.storage.failures import explained

# Parsing holds the interpreter's lock, on a thread too. Past this it goes to a worker process.
LOCAL_BYTES = 2**22
# Arithmetic on more values than this leaves the event loop.
INLINE_CELLS = 2**19
MODEL_HEADER = {
    "Riata-Model": {
        "description": 'The model that answered, as in id="5f0c…", name="prices", version=3.',
        "schema": {"type": "string"},
    }
}


async def uncertainty_of(services: Services, model: LoadedModel) -> State:
    kind = derived.calibration if model.predictor.target.classes else derived.intervals
    return model.state.get("uncertainty") or await services.derive(model, kind, None)


async def calibration_of(services: Services, model: LoadedModel) -> State | None:
    return await uncertainty_of(services, model) if model.predictor.target.classes else None


async def on_thread(function: Callable[..., Any], *args: Any) -> Any:
    with explained("scratch folder"):
        return await asyncio.to_thread(function, *args)


async def in_worker(
    services: Services, model: LoadedModel, function: Callable[..., Any], *args: Any
) -> Any:
    """Calls `function(predictor, *args)` in a worker process."""
    return await services.run(tasks.on_predictor(model.record, function, *args))


@contextmanager
def scratch_file(services: Services) -> Iterator[Path]:
    """Gives a path for a worker to write to. What is there is removed when the block ends."""
    path = services.scratch_path()
    try:
        yield path
    finally:
        remove(path)


def answer_response(
    model: LoadedModel, content: bytes | Path, media_type: str, headers: dict[str, str]
) -> Response:
    """A file is open once this returns, so its name can go at once."""
    headers = headers | {"Riata-Model": model.header[1].decode()}
    if isinstance(content, bytes):
        return Response(content, 200, headers, media_type)
    headers |= {"Content-Length": str(content.stat().st_size)}
    return StreamingResponse(chunks_of(content.open("rb")), 200, headers, media_type)
