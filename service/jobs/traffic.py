"""Counts the rows that this process serves, and stores the counts for all processes to read.

A prediction only leaves its rows in a list. They are counted twice a second, off the event loop.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import thread_time, time

from service.callers import current_request
from service.drift import history
from service.drift.profile import RowCounter
from service.drift.sample import RowSample
from service.errors import NotFound
from service.serving.cache import LoadedModel
from service.storage import traffic
from service.storage.database import Database
from service.storage.traffic import Period

FLUSH_SECONDS = 0.5

_PAUSE_SECONDS = 0.1  # After so long without a prediction, the next begins a new period.
_MOST_WAITING = 8  # periods of one model, beyond which the last one grows
_REVIEW_SECONDS = 5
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
    counter: asyncio.Future[RowCounter] | None = None  # The profile may first have to be made.
    retry_at: float = 0
    reviewed_at: float = 0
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
            waiting.append(_Served(RowSample(model.predictor), now, now))
        served = waiting[-1]
        served.last = now
        return served.sample

    async def flush_in_turn(self) -> None:
        await asyncio.sleep(min(self._busy_seconds / _BUSY_SHARE - FLUSH_SECONDS, _REVIEW_SECONDS))
        await self.flush()

    async def flush(self, review: bool = False, patience: float = 0.05) -> None:
        """Stores the counts of the waiting rows. With `review`, no verdict waits for its turn.

        A model's rows wait for a later flush if its profile takes longer than `patience` seconds.
        """
        async with self._flushing:
            entries, self._busy_seconds = list(self._models.values()), 0
            if loading := [each for each in map(self._counter, entries) if not each.done()]:
                await asyncio.wait(loading, timeout=patience)
            work = []
            for entry in entries:
                if not (counter := self._counter(entry)).done() or counter.cancelled():
                    continue
                if counter.exception() is None:
                    work.append((entry, counter.result(), entry.waiting))
                    entry.waiting = []
                elif isinstance(counter.exception(), NotFound):
                    del self._models[entry.model.record.id]
            if work:
                await asyncio.to_thread(self._store, work, review)
            for entry, *_ in work:
                idle = not entry.waiting and not entry.unreviewed
                if idle and time() - entry.reviewed_at > _REVIEW_SECONDS:
                    del self._models[entry.model.record.id]

    def _counter(self, entry: _ModelTraffic) -> asyncio.Future[RowCounter]:
        async def load() -> RowCounter:
            # A profile that is slow to make is listed among the jobs, under this request.
            current_request.set({"method": "GET", "path": f"/models/{entry.model.record.id}/drift"})
            return await self._counter_of(entry.model)

        known = entry.counter
        if known is None or (known.done() and time() > entry.retry_at and known.exception()):
            known = entry.counter = asyncio.create_task(load())
            entry.retry_at = time() + _RETRY_SECONDS
        return known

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
