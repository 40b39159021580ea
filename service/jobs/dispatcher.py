"""Hands tasks to the worker processes, and clears up after those that fail."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from service.errors import Busy, RiataError
from service.jobs.lease import Lease
from service.jobs.messages import Call
from service.jobs.pool import Pool
from service.jobs.registry import Task
from service.jobs.scheduler import Scheduler, is_large
from service.settings import Settings
from service.storage.store import new_folder
from service.telemetry.logs import request_id

T = TypeVar("T")


class WorkerDispatcher:
    def __init__(self, settings: Settings, lease: Lease) -> None:
        self._settings, self._lease = settings, lease
        self.pool = Pool(settings)
        self._scheduler = Scheduler(settings.long_task_slots)

    async def run_in_turn(self, task: Task[T], long: bool = False) -> T:
        """Runs a task when the scheduler lets it, unless too many are waiting."""
        long = long or any(map(is_large, task.args))
        if self._scheduler.count_waiting(long) >= self._settings.max_queued_jobs:
            raise Busy(
                "queue_full", "Too many requests are waiting for a worker. Try again shortly."
            )
        return await self._scheduler.run(partial(self.run, task), long)

    async def run(
        self,
        task: Task[T],
        on_start: Callable[[], object] | None = None,
        on_progress: Callable[[float], None] | None = None,
    ) -> T:
        """Runs a task on the next idle worker. Every call of a worker passes through here."""
        call = Call(task, new_folder(self._lease.runner), request_id.get())
        try:
            async with self.pool.worker() as worker:
                if on_start:
                    on_start()
                return await worker.ask(call, on_progress)
        except (RiataError, asyncio.CancelledError) as error:
            await asyncio.to_thread(self._lease.discard, call.folder, error, task.writes)
            raise
