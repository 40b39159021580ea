"""A table of typed columns, held as parts that are loaded one at a time.

In a loaded frame a `number` is Float64 (finite or null, never NaN), a `category` or `text` is
String (stripped, never empty), a `boolean` is Boolean and a `date` is Datetime("us") in UTC.
"""

import io
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from api_schemas.datasets import Column, ReadOptions
from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables import matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from solvers import Mapper

# A frame in memory, an Arrow IPC file or its bytes, or a function that fetches one of those.
Source = pl.DataFrame | Path | bytes | Callable[[], pl.DataFrame | Path | bytes]

# A sparse table stores its label, and for each row a list of indices and a list of values.
# The entry at index 7 belongs to the column "x7".
SPARSE_LABEL, SPARSE_INDICES, SPARSE_VALUES = "label", "indices", "values"
_COLUMNS = TypeAdapter(tuple[Column, ...])
_FEW_COLUMNS = 16
_MOST_KEPT_OPEN = 2**25  # cells, which take 256 MB of the page cache


@dataclass(frozen=True, eq=False)
class Part:
    """A part is a run of a table's rows, of about 12 MB. It can be pickled."""

    rows: int
    source: Source
    sparse: bool = False

    def load(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Gives the named columns, in that order. Ask a sparse part for a few at most."""
        if self.sparse:
            names = [SPARSE_LABEL] if columns is None else list(columns)
            dense = self.load_sparse(names).toarray()
            return pl.DataFrame(dense, schema=names, orient="row", nan_to_null=True)
        if columns is not None and not columns:
            return pl.DataFrame(height=self.rows)
        return self.stored(columns)

    def load_packed(self, columns: Sequence[str]) -> pl.DataFrame:
        """Acts as `load`, but leaves a frame with a matrix whole, for `as_numbers` to read."""
        if self.sparse or len(columns) <= _FEW_COLUMNS:
            return self.load(columns)
        frame = self.stored()
        return frame if matrix.holds_matrix(frame) else Part(self.rows, frame).load(columns)

    def load_sparse(self, columns: Sequence[str]) -> "csr_array":
        """Gives the named columns of a sparse part, in that order. A missing value is NaN."""
        from scipy.sparse import csr_array, hstack

        frame = self.stored()
        starts = np.append(0, frame[SPARSE_INDICES].list.len().to_numpy().cumsum(dtype=np.int64))
        indices, values = sparse_entries(frame)
        wanted = np.array([-1 if name == SPARSE_LABEL else int(name[1:]) for name in columns], int)
        width = max(int(indices.max(initial=0)), int(wanted.max(initial=0))) + 1
        matrix = csr_array((values, indices, starts), shape=(self.rows, width))
        if SPARSE_LABEL in columns:  # last, where -1 finds it
            label = csr_array(frame[SPARSE_LABEL].to_numpy()[:, None])
            matrix = hstack([matrix, label], format="csr")
        return matrix[:, wanted]

    def stored(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Gives the frame as it is stored, or just the named columns."""
        source = self.source() if callable(self.source) else self.source
        if not isinstance(source, pl.DataFrame):
            source = _read_ipc(source, columns)
        if columns is None or source.columns == list(columns):
            return source
        if matrix.holds_matrix(source):
            return matrix.unpack(source, columns)
        # Not `select`, which would read a name such as "*" or "^a$" as a pattern.
        return source[list(columns)]

    def spill(self, folder: Path) -> "Part":
        """Gives the same part, on disk if it was in memory."""
        if not isinstance(self.source, pl.DataFrame):
            return self
        path = folder / f"{uuid.uuid4().hex}.arrow"
        with path.open("wb") as file:
            self.source.write_ipc(file, record_batch_size=self.rows)
        return Part(self.rows, path, self.sparse)

    def to_ipc(self) -> Path | bytes:
        """Gives the part as an Arrow IPC file: a path if it is on disk, and else bytes."""
        source = self.source() if callable(self.source) else self.source
        if not isinstance(source, pl.DataFrame):
            return source
        buffer = io.BytesIO()
        source.write_ipc(buffer, record_batch_size=self.rows or None)
        return buffer.getvalue()


def sparse_entries(frame: pl.DataFrame) -> list[np.ndarray]:
    """Gives the indices and the values of a sparse frame's rows, end to end."""
    return [
        frame[n].explode(empty_as_null=False).to_numpy() for n in (SPARSE_INDICES, SPARSE_VALUES)
    ]


def _read_ipc(source: Path | bytes, columns: Sequence[str] | None) -> pl.DataFrame:
    """A few columns are copied, since callers keep those of every part. More are only mapped."""
    if columns and len(columns) <= _FEW_COLUMNS and not any(name[:1] in "*^" for name in columns):
        with suppress(pl.exceptions.ColumnNotFoundError):  # they may be in a matrix
            return pl.read_ipc(source, columns=list(dict.fromkeys(columns)))
    import pyarrow as pa  # slow to load, and the HTTP process never needs it here

    opened = pa.memory_map(str(source)) if isinstance(source, Path) else pa.BufferReader(source)
    with opened as file:
        # Given a file and not its buffer, Arrow would wait for another thread to read the footer.
        mapped = pa.ipc.open_file(file.read_buffer()).read_all()
    if "\0" in "".join(mapped.schema.names):  # Arrow's C interface would cut the name there.
        return pl.read_ipc(source)
    return pl.DataFrame(mapped.to_reader())


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    parts: tuple[Part, ...]
    read: ReadOptions = field(default_factory=ReadOptions)
    notices: tuple[Notice, ...] = ()
    segments: tuple[int, ...] = ()  # the rows of each batch, if any were appended to the first
    mapper: "Mapper | None" = None  # runs calls on the parts, if that is done on other machines

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def sparse(self) -> bool:
        """Says whether the features must be read with `Part.load_sparse`."""
        return self.read.format == "svmlight"

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def require(self, names: Iterable[str]) -> None:
        """Refuses a flawed column. Its stray cells load as nulls, so call this before use."""
        for name in names:
            if flaw := self.by_name[name].flaw:
                raise Invalid(flaw.code, flaw.message, name, flaw.row)

    def frames(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        names = list(self.by_name) if columns is None else columns
        if self.mapper:
            return self.mapper([partial(part.load, names) for part in self.parts])
        return (part.load(names) for part in self.parts)

    def column(self, name: str) -> pl.Series:
        """Gives one whole column, in memory."""
        pieces = [frame.to_series() for frame in self.frames([name])]
        return pl.concat(pieces) if pieces else pl.Series(name, [], DTYPES[self.by_name[name].type])

    def kept_open(self) -> "Table":
        """Gives a table that opens each part once for all passes, unless it is very large."""
        if self.mapper or self.sparse or self.rows * len(self.columns) > _MOST_KEPT_OPEN:
            return self
        return replace(self, parts=tuple(Part(p.rows, cache(p.stored)) for p in self.parts))

    def describe(self) -> dict[str, Any]:
        """Gives all but the parts' contents, as plain JSON."""
        return {
            "columns": _COLUMNS.dump_python(self.columns, mode="json", exclude_defaults=True),
            "part_rows": [part.rows for part in self.parts],
            "read": self.read.model_dump(mode="json", exclude_none=True),
            "notices": [notice.model_dump(mode="json") for notice in self.notices],
            "segments": list(self.segments),
        }

    @classmethod
    def rebuild(cls, description: dict[str, Any], sources: Sequence[Source]) -> "Table":
        """Gives the table that gave `description`, with one source for each part's `to_ipc()`."""
        read = ReadOptions.model_validate(description["read"])
        return cls(
            _COLUMNS.validate_python(description["columns"]),
            tuple(
                Part(rows, source, read.format == "svmlight")
                for rows, source in zip(description["part_rows"], sources, strict=True)
            ),
            read,
            tuple(Notice.model_validate(notice) for notice in description["notices"]),
            tuple(description["segments"]),
        )


DTYPES: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "category": pl.String(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "date": pl.Datetime("us"),
}
