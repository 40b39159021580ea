"""The memory budget, which all the processes of one service share.

Large work reserves its estimate before it starts, and waits while other work holds the room.
A reservation is a lock on some bytes of an empty file, one byte a unit. So it needs no disk space,
and the kernel releases it when its process dies.
"""

import ctypes
import fcntl
import math
import os
import random
import signal
import socket
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from service.errors import TooLarge

MIB = 2**20
PROCESS_BYTES = 256 * MIB  # each process has this much without asking: its code, and small work
_SMALL = 32 * MIB
_UNITS = 256
_RESERVABLE = 0.9  # the rest is for work that outgrows its estimate
_POLL_SECONDS = 0.02
_PATIENCE_SECONDS = 60
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> int:
    """The container's limit, or else the machine's memory."""
    limits = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def release_freed_memory() -> None:
    """Hands back to the system what glibc and pyarrow have kept for reuse."""
    if pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def out_of_memory() -> TooLarge:
    return TooLarge(
        "out_of_memory",
        "The work outgrew its memory and was stopped. Use fewer rows, columns, levels or folds, or "
        "raise RIATA_MEMORY_BYTES (and RIATA_JOB_MEMORY_BYTES, if it is set).",
    )


class MemoryBudget:
    """One process's view of the budget. It has no limit until it is opened."""

    capacity: float = math.inf  # bytes that work may reserve, in all

    def __init__(self) -> None:
        self._held: list[int] = []
        self._reserved = self._resident = 0  # bytes, beyond PROCESS_BYTES
        self._queueing = False
        self._lock = threading.Lock()
        self._depth = threading.local()

    def open(self, folder: Path, port: int, memory_bytes: int, processes: int) -> None:
        self._file = os.open(folder / "memory.lock", os.O_RDWR | os.O_CREAT, 0o600)
        # Replicas can share a data folder, so each service locks a stretch of its own.
        self._first = zlib.crc32(f"{socket.gethostname()}:{port}".encode()) * _UNITS
        self._shared = max(memory_bytes - processes * PROCESS_BYTES, memory_bytes // 4)
        self.capacity = self._shared * _RESERVABLE

    def require(self, size: float, advice: str) -> None:
        """Refuse work that could never fit."""
        if size > self.capacity:
            raise TooLarge(
                "out_of_memory",
                f"This needs about {size / MIB:,.0f} MiB of memory, and the service has "
                f"{self.capacity / MIB:,.0f} MiB for its work. {advice}, or raise "
                "RIATA_MEMORY_BYTES.",
            )

    def try_reserve(self, size: int) -> bool:
        """Reserve at once or not at all. A negative size gives memory back."""
        if self.capacity == math.inf:
            return True
        with self._lock:
            granted = self._hold(max(self._reserved + size, self._resident)) or size <= 0
            self._reserved += size * granted
        return granted

    @contextmanager
    def reserved(self, size: int, advice: str) -> Iterator[None]:
        """Hold `size` bytes, after waiting for other work to give them up."""
        self.require(size, advice)
        # Work within a reservation is covered by it, and to wait there could deadlock.
        if size < _SMALL or getattr(self._depth, "inside", False):
            yield
            return
        try:
            while not self.try_reserve(size):
                self._queueing = True
                time.sleep(_POLL_SECONDS * random.uniform(1, 2))  # so that two never keep in step
        finally:
            self._queueing = False
        self._depth.inside = True
        try:
            yield
        finally:
            self._depth.inside = False
            self.try_reserve(-size)

    def watch(self, working: threading.Event, overrun: Callable[[bool], None]) -> None:
        """Count what this process holds while it works, since an estimate can fall short.

        Call it from the main thread, which is paused while other work holds the room. `overrun` is
        called when none comes, and is told whether there could never be enough.
        """
        room, pausing, main = threading.Event(), threading.Lock(), threading.get_ident()

        def pause(*_: object) -> None:
            if not self._lock.locked() and pausing.acquire(blocking=False):
                if not room.wait(_PATIENCE_SECONDS):
                    overrun(False)
                pausing.release()

        def measure() -> None:
            process = psutil.Process()
            while working.wait():
                time.sleep(_POLL_SECONDS)
                usage = process.memory_info()
                # Pages of mapped files are left out, because the kernel can drop them.
                resident = usage.rss - getattr(usage, "shared", 0) - PROCESS_BYTES
                with self._lock:
                    # Two that queued while they held units could wait for each other for ever.
                    self._resident = max(resident, 0) * (working.is_set() and not self._queueing)
                    covered = self._hold(max(self._reserved, self._resident))
                if covered:
                    room.set()
                elif resident > self._shared:
                    overrun(True)
                else:
                    room.clear()
                    signal.pthread_kill(main, signal.SIGUSR1)

        signal.signal(signal.SIGUSR1, pause)
        threading.Thread(target=measure, daemon=True).start()

    def _hold(self, size: int) -> bool:
        """Lock or unlock units until they cover `size`. On failure nothing changes."""
        before, wanted = len(self._held), math.ceil(size / self._shared * _UNITS)
        for unit in sorted(set(range(_UNITS)) - set(self._held)) if wanted > before else ():
            try:
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, self._first + unit)
            except (BlockingIOError, PermissionError):
                continue
            self._held.append(unit)
            if len(self._held) == wanted:
                break
        granted = len(self._held) >= wanted
        while len(self._held) > (wanted if granted else before):
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, self._first + self._held.pop())
        return granted


budget = MemoryBudget()
