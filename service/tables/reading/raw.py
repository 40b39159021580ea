"""Every format's reader gives a `RawTable`: untyped columns, in batches that can be reread."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from api_schemas.datasets import Column, ReadOptions
from api_schemas.notices import Notice
from service.errors import TooLarge
from service.limits import Limits
from service.tables.reading.names import fold

BATCH_CELLS = 1_500_000  # each thread holds a few copies of one part, so this sets the memory
MOST_NOTICES = 100  # of one code
HEAD_ROWS = 60  # The table's layout is judged on this many rows.
_LIMITED = {
    "max_columns": "columns",
    "max_cells": "cells",
    "max_cells_in_memory": "cells to hold in memory",
    "max_upload_bytes": "bytes",
    "max_decompressed_bytes": "bytes unpacked",
    "max_json_bytes": "bytes to parse at once",
    "max_workbook_bytes": "bytes as an open workbook",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    options: ReadOptions
    limits: Limits
    expected: Sequence[Column] | None = None  # given when reading for a model
    keeps_text: bool = False  # set for a new dataset, which models may yet read in their own ways

    @property
    def expected_names(self) -> list[str]:
        return [column.name for column in self.expected or ()]

    @cached_property
    def folded_names(self) -> set[str]:
        return set(map(fold, self.expected_names))

    def needs(self, name: str) -> bool:
        return self.expected is None or fold(name) in self.folded_names

    def decimal_of(self, name: str) -> str | None:
        """The decimal mark of the model's number column of this name, if there is one."""
        column = self._numbers.get(fold(name))
        return (self.options.decimal or column.decimal) if column else None

    @cached_property
    def _numbers(self) -> dict[str, Column]:
        return {fold(c.name): c for c in self.expected or () if c.type == "number"}

    def check_shape(self, rows: int, width: int, in_memory: bool = False) -> None:
        check_limit(width, "max_columns", self.limits)
        check_limit(rows * width, "max_cells", self.limits)
        check_limit(rows * width * in_memory, "max_cells_in_memory", self.limits)


@dataclass
class Batch:
    """A batch holds some rows' columns by position: text, numbers, booleans or Datetime("us")."""

    columns: list[pl.Series]
    widths: np.ndarray | None = None  # the cells written in each row, where some row may lack any
    size: int = 0  # bytes of text that it came from, if it did

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0


class Lines(NamedTuple):
    """The lines below the header of delimited text."""

    runs: Callable[[int], Iterator[bytes]]  # given about how many bytes a run should have
    delimiter: str


@dataclass
class RawTable:
    names: list[str]  # "" where the header has a gap
    batches: Callable[[Set[int]], Iterator[Batch]]  # given the positions that are wanted as text
    read: dict[str, Any]  # what was guessed, in the words of ReadOptions
    notices: list[Notice] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)  # decimal marks seen in cells read as numbers
    markers: set[str] = field(default_factory=set)  # likewise, words for a missing value
    nested: dict[int, int] = field(default_factory=dict)  # position: first row of a list or object
    categories: set[int] = field(default_factory=set)  # positions that the file declares so
    # For each position of typed times in a zone, a function from them to their offsets from UTC.
    zones: dict[int, Callable[[pl.Series], pl.Series]] = field(default_factory=dict)
    header: Sequence[str] = ()  # its cells with their padding, where `names` lack it
    positions: Sequence[int] = ()  # of the columns in the file, where these are just some of them
    lines: Lines | None = None  # where their numbers have decimal points, and quotes are usual
    subtotals: np.ndarray | None = None  # indices, among the rows of data, of those to leave out
    # Given the least value of each whole column parsed as floats, those that may have lost zeros.
    may_be_padded: Callable[[Mapping[int, float]], set[int]] | None = None

    @property
    def laid_out(self) -> bool:
        """Whether a person may have put titles, totals and empty rows among the data."""
        return self.read["format"] in ("csv", "xlsx")


def batch_rows(width: int) -> int:
    """Wide tables get larger batches, since each column of a batch has a cost of its own."""
    width = max(width, 4)
    return max(BATCH_CELLS // width, min(256, 8 * BATCH_CELLS // width), 1)


def in_groups(items: Iterable[T], size: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """Groups consecutive items, so that the sizes in each group but the last add up to `least`."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= least:
            yield group
            group, total = [], 0
    if total:
        yield group


def check_limit(amount: int, limit: str, limits: Limits, what: str | None = None) -> None:
    """Refuses a table whose `amount` is past the limit of this name."""
    if amount > (most := getattr(limits, limit)):
        raise TooLarge(
            "table_too_large",
            f"The table has more than {most:,} {what or _LIMITED[limit]}. "
            f"Send a smaller one, or have RIATA_{limit.upper()} raised.",
        )


def count_rows(first: int, count: int) -> str:
    return f"row {first}" if count == 1 else f"{count:,} rows, first in row {first}"


def list_rows(rows: Sequence[int], count: int) -> str:
    """Such as "row 3" or "rows 3, 8, 9 and 12 more"."""
    more = f" and {count - len(rows):,} more" if count > len(rows) else ""
    return f"row{'s' * (count > 1)} {', '.join(map(str, rows))}{more}"
