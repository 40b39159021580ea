"""A circuit breaker, which keeps a silent server from tying up all of a process's threads."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from service.errors import Unavailable
from service.storage.failures import explained, unreachable

_SECONDS_BEHIND_A_TRIAL = 0.5


class CircuitBreaker:
    """After a call has timed out, one call at a time tries the server, and the rest fail fast."""

    def __init__(self, place: str, timeout: float) -> None:
        self._place, self._timeout = place, timeout
        self._trial = threading.Lock()
        self._open_until = -math.inf

    @contextmanager
    def call(self) -> Iterator[None]:
        """Wraps one use of the server, and explains its failures."""
        started, is_trial = time.monotonic(), self._admit()
        try:
            with explained(self._place):
                yield
            self._open_until = -math.inf
        except Unavailable as error:
            slow = time.monotonic() - started > self._timeout / 3
            timed_out = slow and error.code == "storage_unavailable"
            self._open_until = time.monotonic() + 2 * self._timeout if timed_out else -math.inf
            raise
        finally:
            if is_trial:
                self._trial.release()

    def _admit(self) -> bool:
        """Says whether this call is the trial. The others wait briefly, in case that succeeds."""
        if time.monotonic() > self._open_until:
            return False
        if not self._trial.acquire(timeout=_SECONDS_BEHIND_A_TRIAL):
            raise unreachable(self._place)
        if time.monotonic() > self._open_until:
            self._trial.release()
            return False
        return True
