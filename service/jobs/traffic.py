"""Counts the rows that this process serves, and stores the counts for all processes to read.

A prediction only leaves its rows in a list. They are counted twice a second, off the event loop.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import thread_time, time

from service.callers import current_request
from service.drift import history
from service.drift.profile import RowCounter
from service.drift.sample import ROOM, RowSample
from service.errors import NotFound, RiataError
from service.serving.cache import LoadedModel
from service.storage import traffic
from service.storage.database import Database
from service.storage.traffic import Period

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.5

_PAUSE_SECONDS = 0.1  # After so long without a prediction, the next begins a new period.
_MOST_WAITING = 8  # periods of one model, beyond which the last one grows
_CELLS_A_SECOND = 2**16  # Steady traffic beyond this is sampled, once it has used up its room.
_REVIEW_SECONDS = 5
_PROFILE_SECONDS = 0.2  # A flush waits so long for the profiles that it lacks.
_RETRY_SECONDS = 60
_BUSY_SHARE = 0.02  # Counting waits, so as to take no more than this share of a processor.


@dataclass
class _Served:
    sample: RowSample
    first: float
    last: float


@dataclass
class _ModelTraffic:
    """What this process has yet to do for one model."""

    model: LoadedModel
    loading: asyncio.Task[None] | None = None  # The profile may first have to be made.
    retry_at: float = 0
    reviewed_at: float = 0
    latest: _Served | None = None
    waiting: list[_Served] = field(default_factory=list)
    unstored: list[Period] = field(default_factory=list)
    unreviewed: bool = False


class TrafficRecorder:
    def __init__(
        self, database: Database, counter_of: Callable[[LoadedModel], Awaitable[RowCounter]]
    ) -> None:
        self._database, self._counter_of = database, counter_of
        self._models: dict[str, _ModelTraffic] = {}
        self._flushing = asyncio.Lock()
        self._busy_seconds = 0.0

    def sample_of(self, model: LoadedModel) -> RowSample:
        """Gives the sample to which rows that the model has just served are added."""
        if (entry := self._models.get(model.record.id)) is None:
            entry = self._models[model.record.id] = _ModelTraffic(model)
        waiting, now = entry.waiting, time()
        if not waiting or (
            now - waiting[-1].last > _PAUSE_SECONDS and len(waiting) < _MOST_WAITING
        ):
            room = ROOM
            if latest := entry.latest:
                earned = int((now - latest.first) * _CELLS_A_SECOND)
                room = min(room, max(latest.sample.room, 0) + earned)
            entry.latest = _Served(RowSample(model.predictor, room), now, now)
            waiting.append(entry.latest)
        served = waiting[-1]
        served.last = now
        return served.sample

    async def flush_in_turn(self) -> None:
        await asyncio.sleep(min(self._busy_seconds / _BUSY_SHARE - FLUSH_SECONDS, _REVIEW_SECONDS))
        await self.flush()

    async def flush(self, review: bool = False) -> None:
        """Stores the counts of the waiting rows. With `review`, no verdict waits for its turn.

        A model's rows wait for a later flush if its profile is slow to make.
        """
        async with self._flushing:
            entries, self._busy_seconds = list(self._models.values()), 0
            if loading := [self._loading(each) for each in entries if not each.model.counter]:
                await asyncio.wait(loading, timeout=_PROFILE_SECONDS)
            work = []
            for entry in entries:
                if counter := entry.model.counter:
                    work.append((entry, counter, entry.waiting))
                    entry.waiting = []
            if work:
                await asyncio.to_thread(self._store, work, review)
            for entry, *_ in work:
                idle = not entry.waiting and not entry.unreviewed
                if idle and time() - entry.reviewed_at > _REVIEW_SECONDS:
                    self._models.pop(entry.model.record.id, None)

    def _loading(self, entry: _ModelTraffic) -> asyncio.Task[None]:
        """Starts to load the model's counter, unless that is under way or has lately failed."""
        if entry.loading is None or (entry.loading.done() and time() > entry.retry_at):
            entry.loading = asyncio.create_task(self._load(entry.model))
            entry.retry_at = time() + _RETRY_SECONDS
        return entry.loading

    async def _load(self, model: LoadedModel) -> None:
        # A profile that is slow to make is listed among the jobs, under this request.
        current_request.set({"method": "GET", "path": f"/models/{model.record.id}/drift"})
        try:
            await self._counter_of(model)
        except NotFound:
            self._models.pop(model.record.id, None)
        except RiataError as error:
            log.warning("A model's profile could not be made: %s", error.detail)

    def _store(
        self, work: list[tuple[_ModelTraffic, RowCounter, list[_Served]]], review: bool
    ) -> None:
        """Counts that the catalogue refuses stay in memory, merged, until it takes them."""
        started, now, due = thread_time(), time(), []
        for entry, counter, waiting in work:
            if len(entry.unstored) > _MOST_WAITING:
                entry.unstored = [history.merged(entry.unstored)]
            entry.unstored += [_period(entry.model, counter, served) for served in waiting]
            entry.unreviewed |= bool(waiting)
            if entry.unreviewed and (review or now - entry.reviewed_at > _REVIEW_SECONDS):
                due.append((entry, counter))
        periods = [period for entry, *_ in work for period in entry.unstored]
        if periods or due:
            with self._database.write(synced=False) as db:
                traffic.add(db, periods)
                for entry, counter in due:
                    history.review(db, entry.model.record.id, counter, now)
        for entry, *_ in work:
            entry.unstored = []
        for entry, _ in due:
            entry.unreviewed, entry.reviewed_at = False, now
        self._busy_seconds = thread_time() - started


def _period(model: LoadedModel, counter: RowCounter, served: _Served) -> Period:
    counts = counter.count(batch) if (batch := served.sample.joined()) else counter.nothing
    return Period(model.record.id, served.first, served.last, served.sample.rows, counts.to_bytes())
