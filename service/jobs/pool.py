"""The worker processes. More start when there is work for them, and retire when it is over."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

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
        self._supervisors: set[asyncio.Task[None]] = set()
        self._started = self._calls = self._waiting = 0
        self._failing = False

    @property
    def ready(self) -> bool:
        return self._started > 0 and not self._failing

    def start(self, first: WorkerProcess | None) -> None:
        """One worker is enough for an idle service. It may have been started already."""
        self._add_supervisor(first)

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

    async def retire_idle(self) -> None:
        """Brings a quiet pool back to one new worker, since work leaves memory and code behind."""
        if self._waiting:
            return
        queued = [self._idle.get_nowait() for _ in range(self._idle.qsize())]
        idle = [worker for worker in reversed(queued) if worker and worker.alive]
        cutoff = monotonic() - self._settings.worker_idle_seconds
        for worker in idle:
            is_spare = worker is not idle[-1]
            is_due = worker.idle_since < cutoff and (is_spare or worker.has_worked)
            if is_due and not worker.is_compiling:
                if is_spare:
                    worker.retire()
                    continue
                self._grow(spare=2)  # It becomes a spare once its successor is ready.
            self._idle.put_nowait(worker)

    def _grow(self, spare: int) -> None:
        while len(self._supervisors) < min(self._calls + spare, self._most):
            self._add_supervisor()

    def _add_supervisor(self, worker: WorkerProcess | None = None) -> None:
        self._supervisors.add(asyncio.create_task(self._supervise(worker)))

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

    async def _supervise(self, worker: WorkerProcess | None) -> None:
        while True:
            try:
                await self._run(worker := worker or WorkerProcess(self._settings))
                if worker.retired:
                    break
            except (OSError, Unavailable):
                log.exception("A job worker failed to start")
                self._failing = True
                for _ in range(self._waiting):
                    self._idle.put_nowait(None)
                await asyncio.sleep(_SECONDS_BETWEEN_FAILED_STARTS)
            worker = None
        self._supervisors.discard(asyncio.current_task())
        self._grow(spare=0)  # for any call that came while the worker was ending

    async def _run(self, worker: WorkerProcess) -> None:
        await worker.connect()
        try:
            await worker.answer()
            self._started, self._failing = self._started + 1, False
            self._idle.put_nowait(worker)
            log.info("A job worker is ready")
            status = await asyncio.shield(worker.gone)
            if worker.retired:
                log.info("An idle job worker retired")
            else:
                log.info("A job worker ended", extra={"status": status})
        finally:
            await worker.kill()
