"""What a run was asked for, and what its suites give back."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, TypeVar

import polars as pl

from benchmarks import data
from benchmarks.figures import Line
from solvers import Floats

T = TypeVar("T")
Cases = Iterator[tuple[str, Callable[[], list[Line]]]]


@dataclass(frozen=True, eq=False)
class Run:
    scratch: Path
    seed: int = 0
    scale: float = 1.0
    repeats: int = 3
    patience: float = 8.0  # the seconds that any library may take, however fast another was
    tables: tuple[tuple[str, str], ...] = ()  # the caller's own files, each with its target
    without: tuple[str, ...] = ()  # libraries to leave out
    cleanup: ExitStack = field(default_factory=ExitStack)  # closed after each suite
    # For each task of the first seed, the libraries that came close, with their fastest settings.
    contenders: dict[Any, dict[str, str]] = field(default_factory=dict)
    _shared: dict[Any, Any] = field(default_factory=dict)

    def arrays(self, shape: data.Shape) -> tuple[Any, Floats]:
        return data.arrays(shape.scaled(self.scale), self.seed)

    def count(self, usual: int) -> int:
        """A number of requests or seconds, which only a quick run changes."""
        return max(1, round(usual * min(self.scale, 1)))

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def shared(self, start: Callable[["Run"], AbstractContextManager[T]]) -> T:
        """Started on first use, and kept to the end of the suite."""
        if start not in self._shared:
            self._shared[start] = self.cleanup.enter_context(start(self))
            self.cleanup.callback(self._shared.pop, start)
        return self._shared[start]

    @contextmanager
    def temporary(self) -> Iterator[Path]:
        """A folder for what is too large to keep until the run ends."""
        with TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder)

    def csv(self, table: pl.DataFrame) -> Path:
        path = self.cleanup.enter_context(self.temporary()) / "table.csv"
        table.write_csv(path)
        return path
