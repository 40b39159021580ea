"""What names and aliases mean, kept in step among processes without a query for each prediction.

A process trusts what it has looked up for a short lease, which it renews by reading the
catalogue's count of changes. A writer waits out that lease before it answers, so by then every
process has either seen the change or stopped trusting what it knew.
"""

import asyncio
import logging
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic

import sqlalchemy as sa

from service.errors import RiataError
from service.storage import schema
from service.storage.database import Database

log = logging.getLogger(__name__)

_LEASE_SECONDS = 0.12
_RENEWAL_SECONDS = 0.05
_RETRY_SECONDS = 0.25
_PATIENCE_SECONDS = 1  # after this, predictions go on without the catalogue
_CHANGES_AND_PROCESSES = sa.select(
    schema.revision.c.number,
    sa.select(sa.func.count()).select_from(schema.runners).scalar_subquery(),
)


class References:
    """`ids` maps references to model ids, and holds until the time `trusted_until`."""

    def __init__(self, database: Database) -> None:
        self.ids: dict[str, str] = {}
        self.trusted_until = -math.inf
        self._database = database
        self._changes_seen: int | None = None
        self.processes = 0  # the HTTP processes that share the catalogue
        self._renewal: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)  # requests may fill the shared threads

    async def watch(self) -> None:
        """Renews the lease before it ends, until cancelled."""
        while True:
            await self._renew()
            cut_off = self.trusted_until == math.inf
            await asyncio.sleep(_RETRY_SECONDS if cut_off else _RENEWAL_SECONDS)

    async def revalidate(self, until: float) -> None:
        """Waits for a lease that lasts `until` then, unless the catalogue does not answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self.trusted_until < until:
                    await self._renew()
        if self.trusted_until < until:
            self.trusted_until = math.inf

    async def settle(self) -> None:
        """Returns once no process can answer by what held before a change that has committed."""
        deadline = monotonic() + _LEASE_SECONDS
        await self.revalidate(deadline)
        if self.trusted_until == math.inf:
            self.ids = {}
        elif self.processes <= 1:
            return
        while (left := deadline - monotonic()) > 0:  # the loop's timers can fire early
            await asyncio.sleep(left)

    async def _renew(self) -> None:
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.create_task(self._read_changes())
        await asyncio.shield(self._renewal)

    async def _read_changes(self) -> None:
        started, loop = monotonic(), asyncio.get_running_loop()
        try:
            changes, self.processes = await loop.run_in_executor(self._thread, self._ask)
        except Exception as error:
            if not isinstance(error, RiataError):  # an outage has been logged already
                log.exception("The catalogue's changes could not be read")
            self.trusted_until = math.inf
            return
        if changes != self._changes_seen:
            self._changes_seen, self.ids = changes, {}
        self.trusted_until = started + _LEASE_SECONDS

    def _ask(self) -> tuple[int, int]:
        with self._database.read() as db:
            changes, processes = db.execute(_CHANGES_AND_PROCESSES).one()
        return changes, processes
