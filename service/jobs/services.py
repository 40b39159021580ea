"""The parts of one HTTP process, their upkeep, and the ways in which routes put workers to use."""

import asyncio
import gc
import logging
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from service.callers import while_caller_waits
from service.drift.profile import PROFILE, RowCounter
from service.errors import RiataError, Unavailable
from service.jobs import derived, tasks
from service.jobs.derived import Derivation, Params
from service.jobs.dispatcher import WorkerDispatcher
from service.jobs.lease import Lease
from service.jobs.process import WorkerProcess
from service.jobs.registry import Task
from service.jobs.runner import JobRunner
from service.jobs.traffic import FLUSH_SECONDS, TrafficRecorder
from service.memory import release_freed_memory
from service.serving.cache import LoadedModel, ModelCache, Sized
from service.settings import Settings
from service.storage import derivations, packing
from service.storage.artefacts import Damaged
from service.storage.probe import StorageProbe
from service.storage.store import Store

T = TypeVar("T")

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.2
_TIDY_SECONDS = 1
_RELEASE_SECONDS = 10
_LAST_FLUSH_SECONDS = 5
_LONG_CELLS = 10_000_000  # what is derived from a larger table counts as long work from the start
_THREADS = 32  # they wait on disks and networks, so the count of cores is no guide


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.limits = settings, settings.limits
        self.store = Store(settings)
        self.cache = ModelCache(self.store, settings.model_cache_size, settings.model_cache_bytes)
        self._storage_probe = StorageProbe(self.store)
        self.lease = Lease(settings, self.store)
        self.workers = WorkerDispatcher(settings, self.lease)
        self.runner = JobRunner(settings, self.store, self.lease, self.workers, self.cache)
        self.traffic = TrafficRecorder(self.store.database, self.counter_of)

    async def ask(self, query: Callable[..., Any], *args: Any) -> Any:
        """Runs `query(connection, *args)` on the catalogue, off the event loop."""
        return await asyncio.to_thread(self.store.database.ask, query, *args)

    async def change_registry(self, change: Callable[..., Any], *args: Any) -> Any:
        result = await asyncio.to_thread(self.store.remove, change, *args)
        await self.cache.references.settle()
        return result

    async def finish(self, task: Task[T], long: bool = False) -> T:
        """Runs a task in a worker, whether or not the request's caller stays for its result."""
        return await self.runner.supervise(lambda: self.workers.run_in_turn(task, long))

    async def run(self, task: Task[T]) -> T:
        """Runs a task in a worker, and stops it if the request's caller hangs up."""
        return await while_caller_waits(self.finish(task))

    async def derive(
        self, model: LoadedModel, derivation: Derivation[Params, T], params: Params
    ) -> T:
        """Gives what the derivation computes for the model. It is computed once, and stored."""
        record, keys = model.record, derivation.stored_keys(params)

        async def load() -> Sized:
            if stored := await asyncio.to_thread(self._stored_answer, record.id, keys):
                return stored
            task = tasks.store_derived(record, keys[0], derivation.compute(record, params))
            cells = model.description["rows"]["train"] * len(model.description["features"])
            return await self.finish(task, long=cells > _LONG_CELLS)

        answer = self.cache.get((record.id, keys[0]), load)
        return await (answer if derivation.for_predictions else while_caller_waits(answer))

    async def counter_of(self, model: LoadedModel) -> RowCounter:
        """A model that is large, or older than profiles, has its profile made on first request."""
        if model.counter is None:
            stored = model.state.get("profile") or await self.derive(model, derived.profile, None)
            model.counter = await asyncio.to_thread(
                RowCounter, model.predictor, PROFILE.load(stored)
            )
        return model.counter

    async def settle_traffic(self) -> None:
        """Returns once the rows that were served before the call are counted in the catalogue."""
        if self.cache.references.processes > 1:
            await asyncio.sleep(2 * FLUSH_SECONDS)
        with suppress(RiataError):  # What was stored before can still be read.
            await self.traffic.flush(review=True)

    def scratch_path(self) -> Path:
        return self.lease.scratch_path()

    async def require_ready(self) -> None:
        if not self.workers.pool.ready:
            raise Unavailable("not_ready", "The job workers are starting. Try again shortly.")
        await self._storage_probe.require_healthy()

    @asynccontextmanager
    async def running(self, first_worker: WorkerProcess | None = None) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        self.workers.pool.start(first_worker)
        await asyncio.to_thread(self._open)
        _on_stop_signal(self.runner.begin_to_stop)
        gc.freeze()  # else a full collection visits every import, and stalls all predictions
        upkeep = [
            asyncio.create_task(loop)
            for loop in (
                self.runner.dispatch(),
                self.cache.references.watch(),
                _every(_WATCH_SECONDS, self.runner.reconcile),
                _every(self.settings.lease_seconds / 5, self.lease.keep),
                _every(FLUSH_SECONDS, self.traffic.flush_in_turn),
                _every(_TIDY_SECONDS, lambda: asyncio.to_thread(self.lease.tidy)),
                _every(_TIDY_SECONDS, self.workers.pool.retire_idle),
                _every(_RELEASE_SECONDS, lambda: asyncio.to_thread(release_freed_memory)),
            )
        ]
        try:
            yield
        finally:
            with suppress(RiataError, TimeoutError):
                await asyncio.wait_for(self.traffic.flush(review=True), _LAST_FLUSH_SECONDS)
            await self.runner.drain()
            for loop in upkeep:
                loop.cancel()
            await asyncio.wait(upkeep)
            await self.runner.abort_all()
            await self.workers.pool.stop()
            await asyncio.to_thread(self._close)

    def _open(self) -> None:
        self.store.open_for_service()
        self.lease.take()

    def _close(self) -> None:
        with suppress(RiataError):  # logged already; the lease will lapse instead
            self.store.retire(self.lease.runner)
            self.lease.clear_scratch()
        self.store.close()

    def _stored_answer(self, model: str, keys: list[str]) -> Sized | None:
        for key in keys:
            if file := self.store.database.ask(derivations.find, model, key):
                with suppress(Damaged):  # it can be computed again
                    content = self.store.artefacts.read(file)
                    return packing.unpack(content)["answer"], len(content)
        return None


def _on_stop_signal(callback: Callable[[], None]) -> None:
    """The server tells the application that it is stopping only once every request has ended."""
    loop = asyncio.get_running_loop()

    def handle(servers_handler: Callable[..., None], *arguments: object) -> None:
        loop.call_soon_threadsafe(callback)
        servers_handler(*arguments)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)):
                signal.signal(number, partial(handle, handler))


async def _every(seconds: float, step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
        except RiataError:  # storage is down or full, and has said so in the log
            await asyncio.sleep(1)
        except Exception:
            log.exception("Upkeep failed")
        await asyncio.sleep(seconds)
