"""A worker process. It warms up, and then runs its parent's calls one at a time.

Only the standard library is imported at the top: threads inherit the priority in force when they
start, and numpy and polars start theirs on import.
"""

import os
import pickle
import resource
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from service.jobs import compiler
from service.jobs.messages import EXIT_NO_ROOM, EXIT_TOO_LARGE, LENGTH, Outcome, framed

_NICENESS = 10
_ROOM_TO_COMPILE = 2**30  # With less memory, each kernel is compiled when it is first used.


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._incoming = self._socket.makefile("rb")
        self._sending = threading.Lock()  # solvers report progress from several threads

    def receive(self) -> Any:
        if not (header := self._incoming.read(LENGTH.size)):
            os._exit(0)
        return pickle.loads(self._incoming.read(*LENGTH.unpack(header)))

    def send(self, message: object) -> None:
        with self._sending:
            self._socket.sendall(framed(message))


def main() -> None:
    _defer_to_parent()
    channel = Channel(int(sys.argv[1]))
    settings = channel.receive()

    from service.jobs.context import TaskContext
    from service.jobs.warmup import warm_up_worker
    from service.memory import budget
    from service.storage.store import Store
    from service.telemetry import logs
    from solvers import is_warm

    logs.configure(settings)
    store = Store(settings)
    warm_up_worker(store)
    settings.open_memory_budget()
    if not is_warm() and budget.capacity > _ROOM_TO_COMPILE:
        compiler.start()
    if settings.job_memory_bytes:
        resource.setrlimit(resource.RLIMIT_DATA, (settings.job_memory_bytes,) * 2)
    working = threading.Event()
    budget.watch(working, _exit_for_memory)
    channel.send(Outcome())
    while True:
        call = channel.receive()
        logs.request_id.set(call.request_id)
        working.set()
        with TaskContext(settings, store, call.folder, channel.send) as context:
            channel.send(context.perform(call))
        del call, context
        working.clear()


def _exit_for_memory(too_large: bool) -> None:
    os._exit(EXIT_TOO_LARGE if too_large else EXIT_NO_ROOM)


def _defer_to_parent() -> None:
    """Yield the processor and memory to the parent, stop when it says so, and die when it does."""
    os.nice(_NICENESS)
    if sys.platform == "linux":
        with suppress(OSError):  # The same share, but a thread that wakes interrupts no prediction.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(OSError):  # Linux alone has this file
        Path("/proc/self/oom_score_adj").write_text("1000")
    # A terminal or systemd signals every process at once, but the parent lets jobs finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    compiler.exit_when_input_closes()


if __name__ == "__main__":
    main()
