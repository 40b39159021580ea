"""Warm worker processes. One that dies is replaced."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from service.errors import Unavailable
from service.jobs.messages import Call
from service.jobs.process import WorkerProcess
from service.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_FAILED_STARTS = 2


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._least = max(1, settings.job_workers)
        # One more than jobs can fill, so that uploads and batch predictions never wait for a job.
        self._most = settings.job_workers + 1
        # Last in, first out: the worker that has just finished has the warmest caches.
        self._idle: asyncio.LifoQueue[WorkerProcess | None] = asyncio.LifoQueue()
        self._keepers: list[asyncio.Task[None]] = []
        self._started = self._calls = self.waiting = 0
        self._failing = False

    @property
    def ready(self) -> bool:
        return self._started >= self._least and not self._failing

    def start(self) -> None:
        self._keepers = [asyncio.create_task(self._keep_one()) for _ in range(self._least)]

    async def stop(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    async def run(self, call: Call, on_progress: Callable[[float], None] | None = None) -> Any:
        self._calls += 1
        if len(self._keepers) < min(self._calls, self._most):
            self._keepers.append(asyncio.create_task(self._keep_one()))
        try:
            worker = await self._take()
            try:
                return await worker.ask(call, on_progress)
            finally:
                if worker.alive:
                    self._idle.put_nowait(worker)
        finally:
            self._calls -= 1

    async def _take(self) -> WorkerProcess:
        self.waiting += 1
        try:
            while worker := await self._idle.get():
                if worker.alive:
                    return worker
        finally:
            self.waiting -= 1
        raise Unavailable(
            "no_worker", "No job worker could be started; the service's log says why."
        )

    async def _keep_one(self) -> None:
        while True:
            try:
                await self._run_one()
            except (OSError, Unavailable):
                log.exception("A job worker failed to start")
                self._failing = True
                for _ in range(self.waiting):
                    self._idle.put_nowait(None)
                await asyncio.sleep(_SECONDS_BETWEEN_FAILED_STARTS)

    async def _run_one(self) -> None:
        worker = WorkerProcess()
        await worker.launch()
        try:
            await worker.ask(self._settings)
            self._started, self._failing = self._started + 1, False
            self._idle.put_nowait(worker)
            log.info("A job worker ended", extra={"status": await asyncio.shield(worker.gone)})
        finally:
            await worker.kill()
