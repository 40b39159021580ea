"""Decides when each task other than training runs, so that short ones never wait for long ones."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from service.jobs.sources import Upload

T = TypeVar("T")

_LONG_SECONDS = 3  # a task that has run for this long has shown itself to be a long one
_LARGE_BYTES = 2**26


def is_large(argument: object) -> bool:
    """Tells whether an argument makes its task a long one from the start."""
    content = argument.content if isinstance(argument, Upload) else argument
    if isinstance(content, Path):
        return content.is_file() and content.stat().st_size > _LARGE_BYTES
    return isinstance(content, bytes) and len(content) > _LARGE_BYTES


@dataclass(eq=False)
class _Turn:
    long: bool
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    attempt: asyncio.Future[Any] | None = None
    evicted: bool = False


class Scheduler:
    """Has `long_slots` slots for any task, and one more that only a short task may take.

    A task is short until it is known not to be. If one turns long in the last slot and a short
    task needs that slot, it is stopped, and starts again when a slot for long tasks is free.
    """

    def __init__(self, long_slots: int) -> None:
        self._long_slots = long_slots
        self._running: list[_Turn] = []
        self._waiting: list[_Turn] = []

    def count_waiting(self, long: bool) -> int:
        return sum(turn.long == long for turn in self._waiting)

    async def run(self, attempt: Callable[[Callable[[], object]], Awaitable[T]], long: bool) -> T:
        """`attempt` does the work, and calls its argument once it has a worker."""
        loop, turn = asyncio.get_running_loop(), _Turn(long)
        self._waiting.append(turn)
        try:
            self._schedule()
            await turn.granted.wait()
            turn.attempt = asyncio.ensure_future(
                attempt(lambda: loop.call_later(_LONG_SECONDS, self._turn_long, turn))
            )
            return await turn.attempt
        except asyncio.CancelledError:
            if not turn.evicted or (task := asyncio.current_task()) is None or task.cancelling():
                raise
        finally:
            turn.attempt = None  # the timer still holds the turn, and must not hold the result
            (self._running if turn.granted.is_set() else self._waiting).remove(turn)
            self._schedule()
        return await self.run(attempt, long=True)

    def _turn_long(self, turn: _Turn) -> None:
        turn.long = True
        self._schedule()

    def _schedule(self) -> None:
        for turn in list(self._waiting):
            long_ones = sum(other.long for other in self._running)
            if len(self._running) > self._long_slots:
                newest = self._running[-1]
                if not turn.long and long_ones > self._long_slots and not newest.evicted:
                    newest.evicted = bool(newest.attempt and newest.attempt.cancel())
            elif not turn.long or long_ones < self._long_slots:
                self._waiting.remove(turn)
                self._running.append(turn)
                turn.granted.set()
