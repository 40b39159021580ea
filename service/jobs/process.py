"""One worker process, as its parent sees it."""

import asyncio
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

import psutil

from service.errors import RiataError, Unavailable
from service.jobs.messages import EXIT_NO_ROOM, EXIT_TOO_LARGE, LENGTH, Outcome, Progress, framed
from service.memory import out_of_memory
from service.settings import Settings

# -P keeps the working directory off the import path: it may hold a `service` of the user's own.
_COMMAND = (sys.executable, "-P", "-m", "service.jobs.worker")


class WorkerProcess:
    """The process starts at once, with no event loop, so that it can load while its parent does."""

    _writer: asyncio.StreamWriter
    gone: asyncio.Task[int]  # gives the exit status

    def __init__(self, settings: Settings) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            # The worker exits when its standard input closes, which this process's death ensures.
            self._process = subprocess.Popen(
                [*_COMMAND, str(theirs.fileno())], stdin=subprocess.PIPE, pass_fds=[theirs.fileno()]
            )
            self._socket.sendall(framed(settings))
        self._on_progress: Callable[[float], None] | None = None
        self.idle_since = monotonic()
        self.has_worked = self.retired = False

    async def connect(self) -> None:
        reader, self._writer = await asyncio.open_connection(sock=self._socket, limit=2**22)
        self._outcome: asyncio.Future[Outcome] = asyncio.Future()
        self.gone = asyncio.create_task(self._listen(reader))

    @property
    def alive(self) -> bool:
        return not self.gone.done() and self._process.poll() is None

    @property
    def is_compiling(self) -> bool:
        """Whether it has a compiler running, which would end with it."""
        return bool(psutil.Process(self._process.pid).children())

    async def ask(self, message: object, on_progress: Callable[[float], None] | None = None) -> Any:
        self._on_progress, self.has_worked = on_progress, True
        self._writer.write(framed(message))
        return await self.answer()

    async def answer(self) -> Any:
        """Waits for the worker's next answer, the first of which says that it is ready.

        Cancelling this kills the worker, since nothing less stops a running kernel.
        """
        try:
            either: list[asyncio.Future[Any]] = [self._outcome, self.gone]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await self.kill()
            raise
        if not self._outcome.done():
            raise _crashed(self.gone.result())
        outcome, self._outcome = self._outcome.result(), asyncio.Future()
        self.idle_since = monotonic()
        if outcome.error:
            raise outcome.error
        return outcome.value

    def retire(self) -> None:
        """Ends an idle worker that is not to be replaced."""
        self.retired = True
        self._process.kill()

    async def kill(self) -> None:
        self._process.kill()
        await asyncio.wait([self.gone])

    async def _listen(self, reader: asyncio.StreamReader) -> int:
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    [length] = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                    self._deliver(pickle.loads(await reader.readexactly(length)))
        finally:
            self._writer.close()
            await asyncio.to_thread(self._process.communicate)  # closes its input, and waits
        return self._process.returncode

    def _deliver(self, message: Outcome | Progress) -> None:
        if isinstance(message, Outcome):
            self._outcome.set_result(message)
        elif self._on_progress:
            self._on_progress(message.share)


def _crashed(status: int) -> RiataError:
    if status == EXIT_TOO_LARGE:
        return out_of_memory()
    if status == EXIT_NO_ROOM:
        detail = "Other work holds the memory that this needs. Try again when that has ended."
        return Unavailable("memory_busy", detail)
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    advice = (
        "It probably ran out of memory: use fewer columns or levels, or give the service more."
        if -status in (signal.SIGKILL, signal.SIGABRT)
        else "The service's log may say why."
    )
    detail = f"The process doing this work died ({how}); no other work was affected. {advice}"
    return Unavailable("worker_crashed", detail)
