"""Tells the Dask workers that are working from those that are paused or silent."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client


class WorkerHealth:
    """A worker has stalled once it has sent no heartbeat as a running worker for `patience`.

    The scheduler itself waits five minutes for a silent worker, and for ever for a paused one.
    """

    threads: int
    usable: list[str] | None  # the addresses to keep to while some worker is stalled
    deserted: bool  # whether no worker has been running for `patience`

    def __init__(self, client: "Client", patience: float) -> None:
        self.client, self._patience = client, patience
        self._heartbeats: dict[str, float] = {}  # by the scheduler's clock
        self._running_at: dict[str, float] = {}  # by this process's clock
        self._created_at = time.monotonic()
        self.refresh()

    def refresh(self) -> None:
        # This is what `scheduler_info` asks, but that would wait for ever on a frozen scheduler.
        identity = self.client.scheduler.identity
        workers = self.client.sync(identity, callback_timeout=self._patience)["workers"]
        now = time.monotonic()
        latest = max((worker["last_seen"] for worker in workers.values()), default=0)
        for address, worker in workers.items():
            heartbeat = worker["last_seen"]
            if address not in self._heartbeats:
                self._running_at[address] = now - (latest - heartbeat)
            elif heartbeat > self._heartbeats[address] and worker["status"] == "running":
                self._running_at[address] = now
            self._heartbeats[address] = heartbeat
        since = now - self._patience
        running = sorted(address for address in workers if self._running_at[address] > since)
        self.threads = sum(workers[address]["nthreads"] for address in running)
        self.usable = running if 0 < len(running) < len(workers) else None
        self.deserted = max([self._created_at, *self._running_at.values()]) <= since
