"""The check of storage behind the readiness route."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from service.storage import failures, runners
from service.storage.store import Store

_PATIENCE_SECONDS = 3


class StorageProbe:
    """Callers share one check on one thread, so a silent server costs no more however many ask."""

    def __init__(self, store: Store) -> None:
        self._store, self._thread = store, ThreadPoolExecutor(1)
        self._check: Future[None] | None = None
        self._waiting_for = ""

    async def require_healthy(self) -> None:
        if not self._check or self._check.done():
            self._check = self._thread.submit(self._check_both)
        with suppress(TimeoutError):
            # Giving up cancels nothing, since the thread has begun the check.
            return await asyncio.wait_for(asyncio.wrap_future(self._check), _PATIENCE_SECONDS)
        raise failures.unreachable(self._waiting_for)

    def _check_both(self) -> None:
        self._waiting_for = "catalogue"
        self._store.database.ask(runners.require_writable)
        self._waiting_for = "artefact store"
        self._store.artefacts.check()
