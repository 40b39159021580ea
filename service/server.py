"""Runs the application under uvicorn, in one process or several."""

import asyncio
import gc
import multiprocessing
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from service.callers import CALLER, Caller
from service.connections import Protocol
from service.jobs.process import WorkerProcess
from service.settings import Settings


def serve(settings: Settings) -> None:
    with _shared_metrics(settings.workers):
        uvicorn.run(
            "service.server:load_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http=TimedProtocol,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=settings.client_timeout_seconds,
            timeout_graceful_shutdown=settings.shutdown_seconds,
            timeout_worker_healthcheck=60,
        )


def load_app() -> ASGIApp:
    """Builds the application of one HTTP process, which does not outlive uvicorn's supervisor."""
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_exit_after, args=[supervisor], daemon=True).start()
    settings = Settings()
    first_worker = WorkerProcess(settings)  # It loads on another core while this process does.
    gc.disable()  # Imports leave next to no garbage to look for.
    from service.app import create_app

    gc.freeze()
    gc.enable()
    # After each product that they share, BLAS's threads spin for long enough to slow predictions.
    threadpool_limits(1, "blas")
    return create_app(settings, first_worker)


class TimedProtocol(Protocol):
    """Gives each connection a `Caller`, whose timeout covers more than uvicorn's does."""

    def __init__(self, config: uvicorn.Config, app_state: dict[str, Any], **others: Any) -> None:
        self._state, self._timeout = dict(app_state), config.timeout_keep_alive
        super().__init__(config=config, app_state=self._state, **others)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._state[CALLER] = Caller(transport, self._timeout)
        super().connection_made(transport)

    def on_response_complete(self) -> None:
        """Does what uvicorn does, but sets no timer, since the `Caller` cuts off an idle client."""
        if not self.transport.is_closing():
            self.flow.resume_reading()
            if self.pipeline:
                self._start_asgi_task(*self.pipeline.pop())

    def connection_lost(self, exc: Exception | None) -> None:
        self._state[CALLER].hang_up()
        super().connection_lost(exc)


def _exit_after(supervisor: multiprocessing.process.BaseProcess) -> None:
    supervisor.join()
    os._exit(1)


@contextmanager
def _shared_metrics(workers: int) -> Iterator[None]:
    from service.telemetry.metrics import SHARED_FOLDER

    if workers == 1:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="riata-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        yield
