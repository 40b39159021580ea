"""A worker process. It loads its code, and then runs its parent's calls one at a time.

Only the standard library is imported at the top: threads inherit the priority in force when they
start, and numpy and polars start theirs on import.
"""

import gc
import os
import pickle
import resource
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from service.jobs.compiler import Compiler, exit_when_input_closes
from service.jobs.messages import EXIT_NO_ROOM, EXIT_TOO_LARGE, LENGTH, Outcome, framed

if TYPE_CHECKING:
    from service.settings import Settings

_NICENESS = 10
_ROOM_TO_COMPILE = 2**31  # bytes for each HTTP process; with less, no compiler is started
_SECONDS_BEFORE_RELEASE = 2  # Until then, the next task may well reuse the freed memory.


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._incoming = self._socket.makefile("rb")
        self._sending = threading.Lock()  # solvers report progress from several threads

    def receive(self) -> Any:
        if not (header := self._incoming.read(LENGTH.size)):
            os._exit(0)
        return pickle.loads(self._incoming.read(*LENGTH.unpack(header)))

    def is_silent_for(self, seconds: float) -> bool:
        return not select.select([self._socket], [], [], seconds)[0]

    def send(self, message: object) -> None:
        with self._sending:
            self._socket.sendall(framed(message))


def main() -> None:
    _defer_to_parent()
    # Imports and wide tables make millions of objects, which each collection would visit again.
    gc.set_threshold(100_000)
    channel = Channel(int(sys.argv[1]))
    settings = channel.receive()
    _load_training(settings)

    from service.jobs.context import TaskContext
    from service.memory import budget, release_freed_memory
    from service.storage.store import Store
    from service.telemetry import logs

    logs.configure(settings)
    store = Store(settings)
    settings.open_memory_budget()
    if settings.job_memory_bytes:
        resource.setrlimit(resource.RLIMIT_DATA, (settings.job_memory_bytes,) * 2)
    working = threading.Event()
    budget.watch(working, _exit_for_memory)
    gc.freeze()  # What is loaded now stays for good, so collections need not visit it.
    channel.send(Outcome())
    while True:
        call = channel.receive()
        logs.request_id.set(call.request_id)
        working.set()
        with TaskContext(settings, store, call.folder, channel.send) as context:
            channel.send(context.perform(call))
        del call, context
        working.clear()
        if channel.is_silent_for(_SECONDS_BEFORE_RELEASE):
            gc.collect()
            release_freed_memory()


def _load_training(settings: "Settings") -> None:
    """Imports the tasks, and sees to it that least squares is compiled.

    The compiled kernels stay on disk until a fit needs them, since to load one takes 60 MB.
    """
    from solvers import is_warm, warm_up_active_set

    cold, has_room = not is_warm(), settings.memory_bytes >= _ROOM_TO_COMPILE * settings.workers
    compilers = [Compiler("active set")] if cold and has_room else []  # the longer share
    for name in ("tasks", "derived", "training"):  # The first two fill the registry.
        import_module(f"service.jobs.{name}")
    if compilers:
        for compiler in [*compilers, Compiler("the rest")]:
            compiler.wait_for_least_squares()
    elif cold:  # Each of the other kernels is compiled when it is first used.
        from service.jobs.warmup import rehearse_training

        warm_up_active_set()
        rehearse_training()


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
    exit_when_input_closes()


if __name__ == "__main__":
    main()
