"""This process's lease in the catalogue, and the files that are written under it."""

import asyncio
import math
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from service.errors import RiataError, Unavailable
from service.settings import Settings
from service.storage import jobs, runners
from service.storage.schema import new_id
from service.storage.store import Store, new_folder, runner_of

_SECONDS_BETWEEN_PRUNINGS = 3600


class Lease:
    """Keeps this process's jobs and files its own, and clears up after processes that have died."""

    runner: str  # the id on the lease

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._unregistered: set[str] = set()
        self._renewals = ThreadPoolExecutor(1)
        self._renewed_at = self._last_outage = self._next_pruning = -math.inf

    def take(self) -> None:
        self._settings.scratch_dir.mkdir(exist_ok=True)
        try:
            self.runner = self._store.database.change_even_if_full(
                runners.register, self._settings.lease_seconds
            )
        except Unavailable as error:
            if error.code != "storage_read_only":
                raise
            self.runner = new_id()  # it can predict, and takes a lease once writes are allowed
            self._unregistered.add(self.runner)
        self._renewed_at = time.monotonic()

    async def keep(self) -> None:
        # On a thread of its own: requests that fill the shared ones must not cost the lease.
        await asyncio.get_running_loop().run_in_executor(self._renewals, self._renew)

    def tidy(self) -> None:
        """Clear up after dead processes, this service's earlier runs among them."""
        moment, lease = time.monotonic(), self._settings.lease_seconds
        # After an outage every lease has lapsed, so give the others time to renew theirs.
        if moment - self._renewed_at < lease < moment - self._last_outage:
            self._store.reap()
        self._store.empty_trash()
        self.clear_scratch()
        if moment > self._next_pruning:
            self._next_pruning = moment + _SECONDS_BETWEEN_PRUNINGS
            self._store.database.change(jobs.forget_old, synced=False)

    def scratch_path(self) -> Path:
        """Gives an unused path, for the caller to clear. After a crash, upkeep clears it."""
        return self._settings.scratch_dir / new_folder(self.runner)

    def clear_scratch(self) -> None:
        # Listed first: a runner registers before it writes, so none of these is from a newcomer.
        entries = list(self._settings.scratch_dir.iterdir())
        known = self._store.database.ask(runners.everyone) | self._unregistered
        for entry in entries:
            if runner_of(entry.name) not in known:
                remove(entry)

    def discard(self, folder: str, error: BaseException, has_artefacts: bool = True) -> None:
        """Removes what a task left when it failed with `error`."""
        remove(self._settings.scratch_dir / folder)
        # Silent storage would keep the caller waiting again, and delete nothing.
        if has_artefacts and getattr(error, "code", None) != "storage_unavailable":
            with suppress(RiataError):  # logged already; it is swept when this runner ends
                self._store.delete_orphans([folder])

    def _renew(self) -> None:
        lease = self._settings.lease_seconds
        renewed = self._store.database.change_even_if_full(
            runners.renew, self.runner, lease, synced=False
        )
        if time.monotonic() - self._renewed_at > lease / 2:
            self._last_outage = time.monotonic()
        self._renewed_at = time.monotonic()
        if not renewed:  # this process stalled for so long that others took it for dead
            self.take()


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
