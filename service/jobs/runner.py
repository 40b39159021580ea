"""Runs this process's share of the jobs: those its callers wait for, and those it claims."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from service.callers import stopping
from service.errors import RiataError
from service.jobs import admission, tasks
from service.jobs.dispatcher import WorkerDispatcher
from service.jobs.lease import Lease
from service.jobs.listing import listed
from service.jobs.sources import TrainingRequest
from service.serving.cache import ModelCache
from service.settings import Settings
from service.storage import jobs, runners
from service.storage.documents import Stored
from service.storage.jobs import Claim
from service.storage.lookups import Retry, Row
from service.storage.schema import new_id
from service.storage.store import Store, new_folder
from service.telemetry.logs import request_id

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass
class _LocalJob:
    """A job that this process is running, or that waits here for a slot."""

    claim: Claim
    task: asyncio.Task[Any] = field(init=False)
    has_slot: bool = False
    queued: bool = False  # whether it waits here for a slot
    progress: float = 0

    def advance(self, share: float) -> None:
        self.progress = max(self.progress, min(share, 1))

    def abort(self) -> None:
        if not self.task.cancelling():  # a second cancellation would cut its clearing up short
            self.task.cancel()


class JobRunner:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        lease: Lease,
        workers: WorkerDispatcher,
        cache: ModelCache,
    ) -> None:
        self._settings, self._store, self._cache = settings, store, cache
        self._lease, self._workers = lease, workers
        self._database = store.database
        self._slots = asyncio.Semaphore(settings.job_workers)
        self._active: dict[str, _LocalJob] = {}
        self._unrecorded: dict[str, RiataError] = {}  # failures that the catalogue could not take
        self._work_waiting = asyncio.Event()
        self._claiming = asyncio.Lock()
        self._stop_by: float | None = None  # by the loop's clock

    async def train(self, request: TrainingRequest, retry: Retry | None = None) -> Stored:
        """Run a job and wait for its model."""
        if not self._settings.job_workers:
            return await self._model_of((await self.submit(request, retry)).id)
        active = _LocalJob(Claim(new_id(), self._lease.runner))
        self._launch(active, self._admit_and_execute(active, request, retry))
        await asyncio.wait([active.task])
        if not active.task.cancelled():
            return active.task.result()
        if self._stop_by is not None:
            raise stopping()
        return await self._model_of(active.claim.job)

    async def supervise(self, work: Callable[[], Awaitable[T]]) -> T:
        """Await work other than training, which is listed as a job if it takes a while."""
        active = _LocalJob(Claim(new_id(), self._lease.runner))
        self._launch(active, listed(self._database, active.claim, work))
        try:
            await asyncio.wait([active.task])
        except asyncio.CancelledError:
            active.abort()
            await asyncio.wait([active.task])
            raise
        if not active.task.cancelled():
            return active.task.result()
        if self._stop_by is not None:
            raise stopping()
        raise jobs.error_of(
            await asyncio.to_thread(self._database.ask, jobs.find, active.claim.job)
        )

    async def submit(self, request: TrainingRequest, retry: Retry | None = None) -> Row:
        """Queue a job that outlives this process."""
        folder, room = new_folder(self._lease.runner), self._settings.max_queued_jobs
        try:
            job = await asyncio.to_thread(
                admission.admit_durable, self._store, request, retry, folder, room
            )
        except RiataError as error:
            await asyncio.to_thread(self._lease.discard, folder, error)
            raise
        self._work_waiting.set()
        return job

    async def cancel(self, job_id: str) -> Row:
        job = await asyncio.to_thread(self._store.remove, jobs.cancel, job_id)
        if job.state == "cancelled" and (active := self._active.get(job_id)):
            active.abort()
            await asyncio.wait([active.task])
        return job

    async def dispatch(self) -> None:
        """Claim queued jobs as slots come free, until cancelled."""
        while await self._work_waiting.wait():
            await self._slots.acquire()
            self._work_waiting.clear()
            async with self._claiming:
                if claimed := await self._claim():
                    active = _LocalJob(claimed[0], has_slot=True)
                    self._launch(active, self._execute(active, claimed[1], durable=True))
                    self._work_waiting.set()
                else:
                    self._slots.release()

    async def reconcile(self) -> None:
        """Bring the catalogue and the work under way here into agreement."""
        async with self._claiming:
            before = dict(self._active)
            unfinished = await asyncio.to_thread(self._database.ask, jobs.unfinished)
            known = self._active | before
        if any(job.runner is None for job in unfinished):
            self._work_waiting.set()
        ours = {job.id: job for job in unfinished if job.runner == self._lease.runner}
        if doubtful := [active.claim for job, active in before.items() if job not in ours]:
            for claim in await asyncio.to_thread(self._database.ask, jobs.lost, doubtful):
                before[claim.job].abort()
        for job in ours.keys() - known.keys():
            error = self._unrecorded.pop(job, None) or runners.interrupted()
            await self._record_failure(Claim(job, ours[job].runner), error)
        if progress := {
            active.claim: active.progress
            for job, active in before.items()
            if job in ours and active.progress > ours[job].progress
        }:
            await self._change_unsynced(jobs.report, progress)

    def begin_to_stop(self) -> None:
        """Start no more jobs, and let go of the callers whose jobs have not started."""
        if self._stop_by is None:
            self._stop_by = asyncio.get_running_loop().time() + self._settings.shutdown_seconds
        for active in self._active.values():
            if active.queued:
                active.abort()

    async def drain(self) -> None:
        """Give the jobs under way what is left of their time to finish."""
        async with self._claiming:
            self.begin_to_stop()
        if tasks := [active.task for active in self._active.values()]:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._stop_by):
                    await asyncio.wait(tasks)

    async def abort_all(self) -> None:
        for active in self._active.values():
            active.abort()
        if self._active:
            await asyncio.wait([active.task for active in self._active.values()])

    async def _claim(self) -> tuple[Claim, TrainingRequest] | None:
        if self._workers.pool.ready and self._stop_by is None:
            try:
                return await self._change_unsynced(admission.claim_next, self._lease.runner)
            except Exception:  # the dispatcher must go on; `reconcile` will find the job again
                log.exception("A job could not be claimed")
        return None

    def _launch(self, active: _LocalJob, work: Coroutine[Any, Any, Any]) -> None:
        def ended(task: asyncio.Task[Any]) -> None:
            if self._active.get(active.claim.job) is active:
                del self._active[active.claim.job]
            self._give_up_slot(active)
            error = None if task.cancelled() else task.exception()
            if error and not isinstance(error, RiataError):
                log.error("A job broke off", exc_info=error, extra={"job": active.claim.job})

        self._active[active.claim.job] = active
        active.task = asyncio.create_task(work)
        active.task.add_done_callback(ended)

    async def _admit_and_execute(
        self, active: _LocalJob, request: TrainingRequest, retry: Retry | None
    ) -> Stored:
        if not self._slots.locked():
            active.has_slot = await self._slots.acquire()
        room = None if active.has_slot else self._settings.max_queued_jobs
        if earlier := await self._change_unsynced(
            admission.admit_claimed, request, retry, active.claim, room
        ):
            self._give_up_slot(active)
            return await self._model_of(earlier.id)
        return await self._execute(active, request)

    async def _execute(
        self, active: _LocalJob, request: TrainingRequest, durable: bool = False
    ) -> Stored:
        claim = active.claim
        if durable:
            request_id.set(claim.job)
        try:
            if not active.has_slot:
                if self._stop_by is not None:
                    raise stopping()
                active.queued = True
                active.has_slot, active.queued = await self._slots.acquire(), False
                await self._change_unsynced(jobs.start, claim)
            task = tasks.train_model(request, claim)
            model = await self._workers.run(task, on_progress=active.advance)
        except RiataError as error:
            await self._record_failure(claim, error)
            raise
        if request.spec.name:
            self._give_up_slot(active)
            await self._cache.references.settle()
        return model

    async def _record_failure(self, claim: Claim, error: RiataError) -> None:
        log.info("A job gave no model", extra={"job": claim.job, "code": error.code})
        try:
            await asyncio.to_thread(self._store.remove, jobs.fail, claim, error)
        except RiataError:
            self._unrecorded[claim.job] = error

    async def _model_of(self, job_id: str) -> Stored:
        """Wait for a job that another request began, perhaps on another replica."""
        pause = 0.005
        while not (
            job := await asyncio.to_thread(self._database.ask, jobs.find, job_id)
        ).finished_at:
            await asyncio.sleep(pause := min(pause * 1.3, 0.25))
        if not job.model:
            raise jobs.error_of(job)
        await self._cache.references.settle()
        return Stored(job.model, (await self._cache.find(job.model)).document())

    async def _change_unsynced(self, change: Callable[..., Any], *args: Any) -> Any:
        """Makes a change that no caller relies on, without waiting for the disk."""
        return await asyncio.to_thread(self._database.change, change, *args, synced=False)

    def _give_up_slot(self, active: _LocalJob) -> None:
        if active.has_slot:
            active.has_slot = False
            self._slots.release()
