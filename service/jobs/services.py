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
from typing import Any

from service.callers import while_caller_waits
from service.errors import RiataError, Unavailable
from service.jobs.derived import DERIVATIONS, stored_keys
from service.jobs.messages import Function
from service.jobs.runner import Runner
from service.jobs.sources import Source
from service.jobs.workshop import Workshop
from service.serving.cache import LoadedModel, ModelCache, Sized
from service.serving.predictor import Purpose
from service.settings import Settings
from service.storage import derivations, packing
from service.storage.artefacts import Damaged
from service.storage.probe import StorageProbe
from service.storage.store import Store

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.2
_TIDY_SECONDS = 1
_LONG_CELLS = 10_000_000  # what is derived from a larger table counts as long work from the start
_THREADS = 32  # they wait on disks and networks, so the count of cores is no guide


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.limits = settings, settings.limits
        self.store = Store(settings)
        self.cache = ModelCache(self.store, settings.model_cache_size, settings.model_cache_bytes)
        self._storage_probe = StorageProbe(self.store)
        self.workshop = Workshop(settings, self.store)
        self.runner = Runner(settings, self.store, self.workshop, self.cache)

    async def ask(self, query: Callable[..., Any], *args: Any) -> Any:
        """`query(connection, *args)` on the catalogue, off the event loop."""
        return await asyncio.to_thread(self.store.database.ask, query, *args)

    async def change_registry(self, change: Callable[..., Any], *args: Any) -> Any:
        result = await asyncio.to_thread(self.store.remove, change, *args)
        await self.cache.references.settle()
        return result

    async def run(self, task: str, *args: Any, writes: bool = False, long: bool = False) -> Any:
        return await self.runner.supervise(
            lambda: self.workshop.run(task, *args, writes=writes, long=long)
        )

    async def derive(self, model: LoadedModel, kind: str, params: Any = None) -> Any:
        """Calls that kind's `function(table, description, state, params)` once, and stores it."""
        keys = stored_keys(kind, params)

        async def load() -> Sized:
            stored = await asyncio.to_thread(self._stored_answer, model.record.id, keys)
            task = "derive", model.record, keys[0], DERIVATIONS[kind].function, params
            if stored:
                return stored
            cells = model.description["rows"]["train"] * len(model.description["features"])
            return await self.run(*task, writes=True, long=cells > _LONG_CELLS)

        answer = self.cache.get((model.record.id, keys[0]), load)
        # What a prediction needs is finished regardless, or an impatient caller would never get it.
        return await (
            answer if kind in ("calibration", "intervals") else while_caller_waits(answer)
        )

    async def apply(
        self,
        model: LoadedModel,
        source: Source,
        function: Function,
        *args: Any,
        purpose: Purpose = "score",
    ) -> Any:
        """`function(predictor, table, *args)`, with the table read as the model expects."""
        return await while_caller_waits(
            self.run("apply", model.record, source, purpose, function, *args)
        )

    async def on_table(self, source: Source, function: Function, *args: Any) -> Any:
        """`function(table, *args)`."""
        return await while_caller_waits(self.run("on_table", source, function, *args))

    async def in_worker(self, function: Function, *args: Any) -> Any:
        """`function(*args)`."""
        return await while_caller_waits(self.run("call", function, *args))

    async def on_model(self, model: LoadedModel, function: Function, *args: Any) -> Any:
        """`function(description, state, *args)`."""
        return await while_caller_waits(self.run("on_model", model.record, function, *args))

    def scratch_path(self) -> Path:
        return self.workshop.scratch_path()

    async def require_ready(self) -> None:
        if not self.workshop.pool.ready:
            raise Unavailable("not_ready", "The job workers are starting. Try again shortly.")
        await self._storage_probe.require_healthy()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        self.workshop.pool.start()
        await asyncio.to_thread(self._open)
        _on_stop_signal(self.runner.begin_to_stop)
        gc.freeze()  # else a full collection visits every import, and stalls all predictions
        chores = [
            asyncio.create_task(chore)
            for chore in (
                self.runner.dispatch(),
                self.cache.references.watch(),
                _every(_WATCH_SECONDS, self.runner.reconcile),
                _every(self.settings.lease_seconds / 5, self.workshop.keep_lease),
                _every(_TIDY_SECONDS, lambda: asyncio.to_thread(self.workshop.tidy)),
            )
        ]
        try:
            yield
        finally:
            await self.runner.drain()
            for chore in chores:
                chore.cancel()
            await asyncio.wait(chores)
            await self.runner.abort_all()
            await self.workshop.pool.stop()
            await asyncio.to_thread(self._close)

    def _open(self) -> None:
        self.store.open_for_service()
        self.workshop.take_lease()

    def _close(self) -> None:
        with suppress(RiataError):  # logged already; the lease will lapse instead
            self.store.retire(self.workshop.runner)
            self.workshop.sweep_scratch()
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


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except RiataError:  # storage is down or full, and has said so in the log
            await asyncio.sleep(1)
        except Exception:
            log.exception("Upkeep failed")
        await asyncio.sleep(seconds)
