"""`PartStore` keeps a table's parts while it is being read."""

from pathlib import Path

import polars as pl

from service.tables.table import Part

# With a multiple of this many rows, a file's columns abut, and are read as one array with no copy.
_ALIGNED_ROWS, _FEW_ROWS = 8, 1000


class PartStore:
    """Keeps a table's only part in memory, and writes them all to `scratch` if there are more."""

    def __init__(self, scratch: Path | None, sparse: bool = False) -> None:
        self.scratch, self.sparse = scratch, sparse
        self.parts: list[Part] = []

    def add(self, frame: pl.DataFrame) -> None:
        if self.scratch and self.parts:
            last = self.parts.pop().stored()
            kept = last.height - last.height % _ALIGNED_ROWS * (last.height > _FEW_ROWS)
            if kept < last.height and last.schema == frame.schema:
                last, frame = last.head(kept), last.slice(kept).vstack(frame)
            self._spill(Part(last.height, last, self.sparse), self.scratch)
        self.parts.append(Part(frame.height, frame, self.sparse))

    def finish(self) -> tuple[Part, ...]:
        if self.scratch and len(self.parts) > 1:
            self._spill(self.parts.pop(), self.scratch)
        return tuple(self.parts)

    def _spill(self, part: Part, scratch: Path) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self.parts.append(part.spill(scratch))

    def discard(self) -> None:
        for part in self.parts:
            if isinstance(part.source, Path):
                part.source.unlink()
        self.parts = []
