"""`Parser` turns runs of delimited lines into batches of columns."""

import io
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from service.errors import Invalid
from service.tables.reading.content import occurrences
from service.tables.reading.formats import quotes
from service.tables.reading.formats.dialect import WHITESPACE, WORD, separator, split_rows
from service.tables.reading.raw import Batch, batch_rows
from service.tables.reading.stacking import stack
from service.tables.reading.types.numbers import MARKERS

_LONGEST_CELL, _LARGEST_BATCH = 2**22, 2**25
_ROW_COUNT = re.compile(rb"\(\d+ rows?( affected)?\)$", re.MULTILINE)  # as SQL clients end with
_END = "\ue000"  # a line of our own after the last, which an open quote would swallow


def _whole_rows(runs: Iterator[bytes], delimiter: str) -> Iterator[bytes]:
    """Runs that do not end inside a quoted cell."""
    rows = quotes.whole_rows_pattern(separator(delimiter))
    held = b""
    for run in runs:
        run, held = held + run, b""
        if b'"' in run and run.count(b'"') % 2:
            cut = len(match[0]) if (match := rows.match(run)) else 0
            if len(run) - cut < _LONGEST_CELL:
                run, held = run[:cut], run[cut:]
        if run:
            yield run
    if held:
        yield held


def _unquoted(data: np.ndarray, byte: int) -> np.ndarray:
    """Where `byte` stands outside quotes."""
    hits = data == byte
    if (marks := data == quotes.QUOTE).any():
        hits &= ~np.logical_xor.accumulate(marks)
    return np.flatnonzero(hits)


@dataclass
class Parser:
    delimiter: str
    width: int
    numeric: set[int]  # positions to try as floats, which is several times faster than as text
    decimal: str
    marker: str | None  # what those columns write for a missing value
    quoting: str | None
    rows: int = 0

    def batches(self, runs: Iterator[bytes]) -> Iterator[Batch]:
        masked = (quotes.mask_literals(run, self.quoting) for run in runs)
        pieces = map(self._pieces, _whole_rows(masked, self.delimiter))
        return _merge_batches(chain.from_iterable(pieces), self.width)

    def _pieces(self, run: bytes) -> Iterator[Batch]:
        if self.width > 1 and run.isspace() and self.delimiter.encode() not in run:
            return
        # Lines far shorter than the first ones would make too many cells at once.
        most = 2 * batch_rows(self.width)
        if len(run) > most and occurrences(run, "\n") > most:
            ends = _unquoted(np.frombuffer(run, np.uint8), quotes.NEWLINE)
            ends = ends[most // 2 :: most // 2] + 1
            pieces = [run[a:b] for a, b in zip([0, *ends], [*ends, len(run)], strict=True)]
        else:
            pieces = [run]
        for piece in filter(None, pieces):
            batch = self._parse(piece)
            if self.quoting is None and b'"' in piece and batch.rows < occurrences(piece, "\n"):
                mark = separator(self.delimiter)
                for at, cells in quotes.rows_that_may_swallow(batch.columns, mark):
                    quotes.check_swallowing(cells, mark, self.rows + at + 1)
            elif self.quoting in ("none", "backslash"):
                batch.columns = list(map(quotes.unmask_column, batch.columns))
            self.rows, batch.size = self.rows + batch.rows, len(piece)
            yield batch

    def _parse(self, run: bytes) -> Batch:
        mark = self.delimiter
        if mark == WHITESPACE:
            run = _ROW_COUNT.sub(rb'"\g<0>"', run)
            words = pl.Series(run.decode().split("\n")).str.extract_all(WORD)
            run, mark = words.list.join(" ").str.join("\n").item().encode(), " "
        # polars takes any quote for the start or the end of a quoted cell, wherever it stands.
        if b'"' in run and not quotes.are_paired(run, mark):
            if quotes.any_opens_a_cell(run, mark):
                return self._parse_leniently(run, mark)
            batch = self._parse_plainly(quotes.mask_literals(run, "none"), mark)
            return Batch(list(map(quotes.unmask_column, batch.columns)), batch.widths)
        return self._parse_plainly(run, mark)

    def _parse_plainly(self, run: bytes, mark: str) -> Batch:
        # Even with decimal commas polars takes a point for one, though it may part thousands.
        tries_floats = self.numeric and not (self.decimal == "," and b"." in run)
        for numeric in (self.numeric, set()) if tries_floats else (set(),):
            try:
                columns = self._read(run, mark, numeric)
            except pl.exceptions.PolarsError:
                continue
            if tries_floats and not numeric:
                self._give_up_floats(columns)
            if not columns[-1].has_nulls():  # a short row would have left one
                return Batch(columns)
            data = np.frombuffer(run, np.uint8)
            before = np.searchsorted(_unquoted(data, ord(mark)), _unquoted(data, quotes.NEWLINE))
            if len(before) == len(columns[0]):
                return Batch(columns, np.diff(before, prepend=0) + 1)
        return self._parse_leniently(run, mark)

    def _parse_leniently(self, run: bytes, mark: str) -> Batch:
        """Parses what polars refuses: loose quotes, and rows with cells to spare."""
        lines = [*io.StringIO(run.decode(), newline="\n"), _END]
        rows: list[list[str]] = []
        start = 0
        for cells, end in split_rows(lines, mark):
            if end - start > 1 or '\\"' in lines[start]:
                quotes.check_closing("".join(lines[start:end]), mark, self.rows + len(rows) + 1)
            rows.append(cells)
            start = end
        if rows.pop() != [_END]:
            raise quotes.never_closed(self.rows + len(rows) + 1)
        for row, cells in enumerate(rows, self.rows + 1):
            if len(cells) > self.width and "".join(cells[self.width :]).strip():
                detail = (
                    f"Row {row} has {len(cells)} cells where the table has {self.width}. Put "
                    "quotes around cells that hold the delimiter, or set delimiter or skip_rows. "
                    "If the header is one name short, set row_names."
                )
                raise Invalid("long_row", detail, row=row)
        columns = [
            pl.Series([cells[j] if j < len(cells) else None for cells in rows], dtype=pl.String)
            for j in range(self.width)
        ]
        return Batch(columns, np.array([len(cells) for cells in rows]))

    def _read(self, run: bytes, mark: str, numeric: Set[int]) -> list[pl.Series]:
        # polars would take text that starts like a zlib or zstd stream, such as "x^2", for one.
        shield = run[:1] in b"x(\x1f"
        number, text = pl.Float64(), pl.String()
        markers = {f"c{j}": self.marker for j in numeric} if self.marker else None
        return pl.read_csv(
            b"\n" + run if shield else run,
            has_header=False,
            skip_lines=int(shield),
            separator=mark,
            schema={f"c{j}": number if j in numeric else text for j in range(self.width)},
            null_values=markers or None,
            decimal_comma=self.decimal == "," and bool(numeric),
            missing_columns="insert",
            raise_if_empty=False,
        ).get_columns()

    def _give_up_floats(self, columns: list[pl.Series]) -> None:
        """Stop trying as floats the columns that failed, unless for a marker that can be learnt."""
        positions = sorted(self.numeric)
        cells = stack([columns[j] for j in positions])
        plain = cells.str.replace(",", ".", literal=True) if self.decimal == "," else cells
        failed = plain.cast(pl.Float64, strict=False).is_null() & (cells != "")
        if self.marker is None:
            odd = cells.filter(failed).head(1000)
            self.marker = next((cell for cell in odd if cell in MARKERS), None)
        failed = (failed & cells.ne_missing(self.marker)).fill_null(False)
        has_text = failed.to_numpy().reshape(len(positions), -1).any(axis=1)
        self.numeric -= {positions[i] for i in np.flatnonzero(has_text)}


def _merge_batches(batches: Iterator[Batch], width: int) -> Iterator[Batch]:
    """Runs are short, to stay in the processor's cache; batches are several of them."""

    def widths(batch: Batch) -> np.ndarray:
        return np.full(batch.rows, width) if batch.widths is None else batch.widths

    held: Batch | None = None
    for batch in batches:
        if held and [c.dtype for c in held.columns] == [c.dtype for c in batch.columns]:
            if held.widths is not None or batch.widths is not None:
                held.widths = np.append(widths(held), widths(batch))
            held.columns = [a.append(b) for a, b in zip(held.columns, batch.columns, strict=True)]
            held.size += batch.size
        else:
            if held:
                yield held
            held = batch
        if held.rows >= 0.8 * batch_rows(width) or held.size > _LARGEST_BATCH:
            yield held
            held = None
    if held:
        yield held
