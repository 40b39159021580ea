"""Delimited text with thousands of columns, whose plain numbers are read as one matrix.

The other columns, and a few plain ones by which totals can be told, are read as any table is. The
result is that table's, widened. Text with anything else to sort out is left to the usual reader.
"""

from collections.abc import Iterator, Set
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from api_schemas.datasets import Column
from service.errors import Invalid
from service.tables import matrix
from service.tables.reading.ahead import one_ahead
from service.tables.reading.assembly import assemble
from service.tables.reading.formats.csv_parser import Parser
from service.tables.reading.formats.dialect import WHITESPACE, WORD, separator
from service.tables.reading.names import fold, positional_name, tidy
from service.tables.reading.part_store import PartStore
from service.tables.reading.profiles import USUAL_MARKERS
from service.tables.reading.raw import BATCH_CELLS, Batch, Lines, RawTable, Request, in_groups
from service.tables.reading.types.numbers import MARKERS
from service.tables.table import Table

FEWEST_COLUMNS = 4000
_LEADING_COLUMNS, _RUN_BYTES, _PART_CELLS = 8, 2**21, 8 * BATCH_CELLS
_MISSING = [word for word in MARKERS if word.strip("-\u2013\u2014")]  # a dash may be a zero


class _Scan:
    """One reading of the lines. It keeps the cells of `narrow` as text, and the rest as floats."""

    def __init__(self, lines: Lines, narrow: np.ndarray, request: Request, in_memory: bool):
        self.lines, self.narrow, self.request = lines, narrow.copy(), request
        self.in_memory = in_memory
        self.texts: list[bytes] = []
        self.markers: set[str] = set()
        self.rows, self.stale = 0, False
        self.low = self.high = np.full(len(narrow), np.nan)
        self.sums, self.missing = np.zeros(len(narrow)), np.zeros(len(narrow), int)
        self.fractional = np.zeros(len(narrow), bool)

    def blocks(self) -> Iterator[np.ndarray]:
        """Yields the values outside `narrow`, and adds to `narrow` any column that proves odd."""
        width = len(self.narrow)
        runs = filter(None, (run.rstrip(b"\n") for run in self.lines.runs(_RUN_BYTES)))
        for cells in one_ahead(map(self._split, runs)):
            values, odd = self._parse(cells)
            self._profile(values)
            odd |= np.isin(self.low, USUAL_MARKERS) | (np.fmax(self.high, -self.low) >= 2**53)
            self.stale |= self.rows > 0 and bool((odd & ~self.narrow).any())
            self.narrow |= odd
            self.rows += len(values)
            self.request.check_shape(self.rows, width, self.in_memory)
            if self.narrow.sum() > min(width // 10, 4 * BATCH_CELLS // self.rows):
                raise _Irregular
            places = np.arange(len(values))[:, None] * width + np.flatnonzero(self.narrow)
            kept = cells.gather(places.ravel()).reshape(places.shape)
            mark = separator(self.lines.delimiter)
            self.texts.append(kept.arr.join(mark).str.join("\n").item().encode() + b"\n")
            if not self.stale:
                yield values.compress(~self.narrow, axis=1)

    def _split(self, run: bytes) -> pl.Series:
        lines, mark = pl.Series(run.decode().split("\n")).str, self.lines.delimiter
        rows = lines.extract_all(WORD) if mark == WHITESPACE else lines.split(mark)
        if (rows.list.len() != len(self.narrow)).any():
            raise _Irregular
        cells = rows.explode(empty_as_null=False)
        if b'"' in run and (cells.str.count_matches('"', literal=True) % 2 == 1).any():
            raise _Irregular  # a quoted cell may hold a delimiter or a line end
        return cells

    def _parse(self, cells: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The cells as floats, and the columns that hold something else than those and gaps."""
        width = len(self.narrow)
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        failed = np.flatnonzero(~np.isfinite(values))
        failed = failed[~self.narrow[failed % width]]
        words = cells.gather(failed)
        gaps = words.is_in(["", *_MISSING])
        self.markers |= set(words.filter(gaps).unique()) - {""}
        odd = np.zeros(width, bool)
        odd[failed[~gaps.to_numpy()] % width] = True
        whole = np.flatnonzero(
            (np.floor(values) == values) & (cells.str.len_bytes() > 1).to_numpy()
        )
        padded = cells.gather(whole).str.contains(r"^0\d+$").to_numpy()
        odd[whole[padded] % width] = True
        return values.reshape(-1, width), odd

    def _profile(self, values: np.ndarray) -> None:
        self.low = np.fmin(self.low, np.fmin.reduce(values))
        self.high = np.fmax(self.high, np.fmax.reduce(values))
        present = np.isfinite(values)
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums += values.sum(axis=0, where=present)
        self.missing += len(values) - present.sum(axis=0)
        self.fractional |= (np.floor(values) < values).any(axis=0)

    def columns(self, names: list[str]) -> Iterator[Column]:
        """The records of the columns in the matrix."""
        mean = np.clip(self.sums / np.maximum(self.rows - self.missing, 1), self.low, self.high)
        facts = (self.missing, self.low, self.high, mean, ~self.fractional)
        for name, missing, low, high, middle, whole in zip(
            names, *(fact[~self.narrow].tolist() for fact in facts), strict=True
        ):
            if missing == self.rows:
                low = high = middle = None
            yield Column(
                name=name, type="number", missing=missing, min=low, max=high, mean=middle,
                integer=whole, decimal=".",
            )  # fmt: skip


class _Irregular(Exception):
    """The text needs the usual reader."""


def read_wide(raw: RawTable, request: Request, scratch: Path | None) -> Table | None:
    """Gives the table that `assemble` would, or None where the text needs the usual reader."""
    options, headed = request.options, raw.read.get("header")
    if raw.lines is None or len(raw.names) < FEWEST_COLUMNS:
        return None
    if options.na_values or options.skip_footer or not (headed or request.expected is None):
        return None
    names = [tidy(name) if headed else positional_name(j) for j, name in enumerate(raw.names)]
    if len({name.casefold() for name in names} - {""}) < len(names) - names.count(""):
        return None
    narrow = _narrow_columns(names, request)
    while True:
        scan, store = _Scan(raw.lines, narrow, request, scratch is None), PartStore(scratch)
        try:
            # Runs are short, to stay in the processor's cache, so a part is many of them.
            for blocks in in_groups(scan.blocks(), np.size, _PART_CELLS):
                if not scan.stale:
                    block = np.concatenate(blocks)
                    store.add(matrix.pack(list(compress(names, ~scan.narrow)), block).to_frame())
            if not scan.stale:
                return _widened(_read_narrow(raw, scan), scan, names, store)
        except _Irregular:
            return None
        finally:
            store.discard()
        narrow = scan.narrow


def _narrow_columns(names: list[str], request: Request) -> np.ndarray:
    """Marks the columns that the usual reader takes, whatever they hold."""
    typed = {fold(entry.rpartition(":")[0]) for entry in request.options.types or ()}
    known = {column.name.casefold(): column for column in request.expected or ()}

    def is_plain(name: str) -> bool:
        if column := known.get(folded := name.casefold()):
            formatted = column.unit or column.na_values or column.labels or column.decimal == ","
            return column.name == name and column.type == "number" and not formatted
        return bool(name) and folded not in typed

    narrow = ~np.fromiter(map(is_plain, names), bool, len(names))
    narrow[:_LEADING_COLUMNS] = narrow[-1] = True
    return narrow


def _read_narrow(raw: RawTable, scan: _Scan) -> Table:
    positions = np.flatnonzero(scan.narrow).tolist()
    request, names = scan.request, [raw.names[j] for j in positions]
    if request.expected is not None:
        folded = set(map(fold, names))
        request = replace(request, expected=[c for c in request.expected if fold(c.name) in folded])

    def batches(_: Set[int]) -> Iterator[Batch]:
        parser = Parser(scan.lines.delimiter, len(names), set(), ".", None, request.options.quoting)
        return parser.batches(iter([b"".join(scan.texts)]))

    narrow = replace(
        raw,
        names=names,
        positions=positions,
        batches=batches,
        markers=raw.markers | scan.markers,
        may_be_padded=None,
    )
    try:
        table = assemble(narrow, request, None)
    except Invalid as error:  # such as two units in a column, which the usual reader words best
        raise _Irregular from error
    if not scan.rows or table.rows != scan.rows or table.read.decimal != ".":
        raise _Irregular
    return table


def _widened(narrow: Table, scan: _Scan, names: list[str], blocks: PartStore) -> Table:
    by_name = narrow.by_name | {
        c.name: c for c in scan.columns(list(compress(names, ~scan.narrow)))
    }
    # The usual reader names a gap in the header, and gives a column the model's spelling.
    folded = {name.casefold(): column for name, column in narrow.by_name.items()}
    found = (
        by_name.get(name) or folded.get(name.casefold() or positional_name(position))
        for position, name in enumerate(names)
    )
    columns = tuple(filter(None, found))
    if len(columns) < len(by_name):
        raise _Irregular
    beside = pl.concat([part.stored() for part in narrow.parts], how="diagonal")
    store, start = PartStore(blocks.scratch), 0
    for part in blocks.parts:
        store.add(part.stored().hstack(beside.slice(start, part.rows)))
        start += part.rows
    return replace(narrow, columns=columns, parts=store.finish())
