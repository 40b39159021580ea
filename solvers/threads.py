"""Independent pieces of work, spread over the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

CORES: int = cpu_count()  # Unlike `os.cpu_count`, this honours a container's quota.
WORTH_THREADS = 2**18  # cells
_PREFIX = f"solver-{os.getpid()}"


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, _PREFIX)


class _Blas:
    """BLAS's thread limit is for the whole process, so callers that overlap share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @cached_property
    def _libraries(self) -> list[Any]:
        import scipy.linalg  # noqa: F401  # The controller finds SciPy's own BLAS once it is loaded.

        return ThreadpoolController().select(user_api="blas").lib_controllers

    @contextmanager
    def serial(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._before = [library.get_num_threads() for library in self._libraries]
                self._set([1] * len(self._libraries))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._set(self._before)

    @contextmanager
    def threaded(self) -> Iterator[None]:
        """Lifts the limit for one large product, unless every core has work already."""
        lifted = self._holders > 0 and not _in_pool()
        if lifted:
            self._set(self._before)
        try:
            yield
        finally:
            if lifted:
                self._set([1] * len(self._libraries))

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self._libraries, counts, strict=True):
            library.set_num_threads(count)


_BLAS = _Blas()
serial_blas, threaded_blas = _BLAS.serial, _BLAS.threaded


def _in_pool() -> bool:
    return threading.current_thread().name.startswith(_PREFIX)


def spans_by_core(count: int, cells: int) -> list[slice]:
    """`range(count)` cut into one span a core, if `cells` of work are worth the hand-over."""
    pieces = 1 if cells < WORTH_THREADS or _in_pool() else min(CORES, count)
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def on_threads(calls: Sequence[Callable[[], T]], threads: int = CORES) -> Iterator[T]:
    """The calls' results in order, with few enough under way that they never pile up."""
    if len(calls) == 1 or threads < min(2, CORES) or _in_pool():
        yield from (call() for call in calls)
        return
    pending: deque[Future[T]] = deque()
    with serial_blas():
        try:
            for call in calls:
                pending.append(_pool().submit(call))
                if len(pending) > (2 * CORES if threads >= CORES else threads - 1):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
