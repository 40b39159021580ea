"""Work on a large table, done on a Dask cluster whose workers fetch its parts themselves."""

import logging
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from service.errors import RiataError, Unavailable
from service.jobs.messages import Outcome
from service.jobs.worker_health import WorkerHealth
from service.settings import Settings
from service.storage.artefacts import Artefact, Damaged, open_artefacts
from service.storage.parts import StoredPart
from service.tables.table import Table
from solvers import on_threads

if TYPE_CHECKING:
    from distributed import Client, Future

log = logging.getLogger(__name__)

_CALLS_A_THREAD = 4  # under way at once: enough to keep it busy, too few for results to pile up


def is_for_cluster(table: Table, settings: Settings) -> bool:
    large = table.rows * len(table.columns) >= settings.dask_min_cells
    # A sparse table's solvers hold all its rows, so there is nothing to hand out.
    return bool(settings.dask_scheduler) and large and len(table.parts) > 1 and not table.sparse


class Cluster:
    """Runs one task's calls on Dask. It connects when it is first given more than one.

    The scheduler drops the calls of a client that has gone, so killing the process stops them.
    """

    def __init__(self, settings: Settings) -> None:
        self._address, self._patience = settings.dask_scheduler, settings.dask_timeout_seconds
        self._client: Client | None = None
        self._connecting = threading.Lock()

    def serving(self, stored: Table) -> Table:
        parts = [replace(part, source=_Shared(**vars(part.source))) for part in stored.parts]
        return replace(stored, parts=tuple(parts), mapper=self)

    def close(self) -> None:
        if self._client:
            with suppress(OSError):
                self._client.close(timeout=2)

    def __call__(self, calls: Sequence[Callable[[], Any]]) -> Iterator[Any]:
        if len(calls) < 2:
            yield from on_threads(calls)
            return
        import cloudpickle

        with self._explained():
            health = WorkerHealth(self._connected(), self._patience)
        pending: deque[_Submitted] = deque()
        try:
            for call in calls:
                with self._explained():
                    pending.append(_Submitted(cloudpickle.dumps(call), health))
                if len(pending) >= _CALLS_A_THREAD * max(health.threads, 2):
                    yield self._next_result(pending, health)
            while pending:
                yield self._next_result(pending, health)
        finally:
            for submitted in pending:
                submitted.future.release()

    def _connected(self) -> "Client":
        from distributed import Client

        with self._connecting:
            if self._client is None:
                # Dask's own timeout misses a scheduler that takes the connection and says nothing.
                threads, options = ThreadPoolExecutor(1), {"set_as_default": False}
                attempt = threads.submit(Client, self._address, timeout=self._patience, **options)
                threads.shutdown(wait=False)
                try:
                    self._client = attempt.result(self._patience)
                except TimeoutError:
                    attempt.add_done_callback(
                        lambda late: late.exception() or late.result().close(timeout=2)
                    )
                    raise
            return self._client

    def _next_result(self, pending: "deque[_Submitted]", health: WorkerHealth) -> Any:
        with self._explained():
            while not (outcome := pending[0].outcome(self._patience)):
                health.refresh()
                if health.deserted:
                    raise _unavailable(
                        "has no workers, or only paused or silent ones. Start some, or give them "
                        "more memory"
                    )
                for submitted in pending:
                    submitted.move_off_stalled_workers()
        pending.popleft()
        if isinstance(outcome.error, Unavailable):
            detail = (
                "A Dask worker could not read the dataset. Each needs the service's artefacts: the "
                f"same folder at the same path, or AWS_* settings for the bucket. {outcome.error}"
            )
            kind = Damaged if isinstance(outcome.error, Damaged) else Unavailable
            raise kind("cluster_cannot_read", detail)
        if outcome.error:
            raise outcome.error
        return outcome.value

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except RiataError:
            raise
        except KilledWorker as error:
            raise _unavailable("lost every worker given one part. Give them more memory") from error
        except Exception as error:  # Dask has no one class for a broken connection
            log.warning("The Dask cluster failed: %r", error)
            fault = "cannot be reached, or lacks this version of Riata; the service's log says "
            raise _unavailable(fault + "which. Correct that") from error


def reduce_part(packed: bytes) -> Outcome:
    """Runs on a worker. What the call raises is a result, so that it is told from Dask's faults."""
    call = pickle.loads(packed)
    try:
        return Outcome(call())
    except Exception as error:
        return Outcome(error=error)


class _Submitted:
    """A call on the cluster. It is kept as bytes, which the scheduler passes on unopened."""

    def __init__(self, packed: bytes, health: WorkerHealth) -> None:
        self._packed, self._health, self._fetches = packed, health, 0
        self._submit()

    def outcome(self, patience: float) -> Outcome | None:
        """Gives None unless the call ends within a second and its worker hands over the result."""
        with suppress(TimeoutError):
            self.future.exception(timeout=1)
            self._fetches += 1  # each try has longer, since a large result may only be slow
            return self.future.result(timeout=patience * self._fetches)
        return None

    def move_off_stalled_workers(self) -> None:
        if self._workers != self._health.usable:
            self.future.release()
            self._submit()

    def _submit(self) -> None:
        self._workers = self._health.usable
        self.future: Future = self._health.client.submit(
            reduce_part, self._packed, pure=False, workers=self._workers
        )


def _unavailable(fault: str) -> Unavailable:
    detail = f"The Dask cluster at RIATA_DASK_SCHEDULER {fault}, or unset it to train here."
    return Unavailable("cluster_unavailable", detail)


class _Shared(StoredPart):
    def __reduce__(self) -> tuple[Any, ...]:
        return _OnWorker, (self.location, self.artefact)


@dataclass(frozen=True)
class _OnWorker:
    """Opens a part on a Dask worker, with that worker's credentials and not the service's."""

    location: str
    artefact: Artefact

    def __call__(self) -> Path | bytes:
        artefacts = open_artefacts(self.location)
        return artefacts.as_file(self.artefact, Path()) if artefacts.root else _downloaded(self)


@lru_cache(4)
def _downloaded(part: _OnWorker) -> bytes:
    """One call opens its part twice, for the features and for the target."""
    return open_artefacts(part.location).read(part.artefact)
