"""Warm worker processes. One that dies is replaced."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from service.errors import Unavailable
from service.jobs.process import WorkerProcess
from service.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_FAILED_STARTS = 2
_SECONDS_BEFORE_A_SPARE = 2


class Pool:
    """Each worker has a supervising task, which starts it and replaces it when it dies."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._most = settings.most_job_workers
        # Last in, first out: the worker that has just finished has the warmest caches.
        self._idle: asyncio.LifoQueue[WorkerProcess | None] = asyncio.LifoQueue()
        self._supervisors: list[asyncio.Task[None]] = []
        self._started = self._calls = self._waiting = 0
        self._failing = False

    @property
    def ready(self) -> bool:
        return self._started > 0 and not self._failing

    def start(self) -> None:
        """One worker is enough for an idle service. Others start when there is work for them."""
        self._grow(spare=1)

    async def stop(self) -> None:
        self._most = 0
        for supervisor in self._supervisors:
            supervisor.cancel()
        await asyncio.gather(*self._supervisors, return_exceptions=True)

    @asynccontextmanager
    async def worker(self) -> AsyncIterator[WorkerProcess]:
        """Lends a worker, and starts another if this one stays busy and leaves none idle."""
        self._calls += 1
        self._grow(spare=0)
        try:
            worker = await self._take()
            timer = asyncio.get_running_loop().call_later(_SECONDS_BEFORE_A_SPARE, self._grow, 1)
            try:
                yield worker
            finally:
                timer.cancel()
                if worker.alive:
                    self._idle.put_nowait(worker)
        finally:
            self._calls -= 1

    def _grow(self, spare: int) -> None:
        while len(self._supervisors) < min(self._calls + spare, self._most):
            self._supervisors.append(asyncio.create_task(self._supervise()))

    async def _take(self) -> WorkerProcess:
        self._waiting += 1
        try:
            while worker := await self._idle.get():
                if worker.alive:
                    return worker
        finally:
            self._waiting -= 1
        raise Unavailable(
            "no_worker",
            "No job worker could be started. The operator will find the reason in the service's "
            "log.",
        )

    async def _supervise(self) -> None:
        while True:
            try:
                await self._run_one()
            except (OSError, Unavailable):
                log.exception("A job worker failed to start")
                self._failing = True
                for _ in range(self._waiting):
                    self._idle.put_nowait(None)
                await asyncio.sleep(_SECONDS_BETWEEN_FAILED_STARTS)

    async def _run_one(self) -> None:
        worker = WorkerProcess()
        await worker.launch()
        try:
            await worker.ask(self._settings)
            self._started, self._failing = self._started + 1, False
            self._idle.put_nowait(worker)
            log.info("A job worker is ready")
            log.info("A job worker ended", extra={"status": await asyncio.shield(worker.gone)})
        finally:
            await worker.kill()
