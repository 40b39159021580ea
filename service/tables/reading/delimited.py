"""CSV, TSV and text aligned with spaces."""

import io
import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
import polars as pl

from service.errors import Invalid
from service.tables.reading.content import Content
from service.tables.reading.dialect import WHITESPACE, WORD, find_delimiter, split_rows
from service.tables.reading.layout import find_layout
from service.tables.reading.numbers import PLAIN, loses_digits, parse_number
from service.tables.reading.raw import Batch, RawTable, Request, batch_rows

_LARGEST_RUN, _LONGEST_CELL = 2**25, 2**22
_QUOTE, _NEWLINE = ord('"'), ord("\n")
_END = "\ue000"  # a line of our own after the last, which an open quote would swallow


def open_delimited(content: Content, head: list[str], request: Request) -> RawTable:
    options = request.options
    skip = options.skip_rows or 0
    given = options.delimiter and {"tab": "\t", "\\t": "\t", " ": WHITESPACE}.get(
        options.delimiter, options.delimiter
    )
    if head and (hint := re.fullmatch(r'"?sep=([\t,;|:])"?[,;]*\s*', head[0])):  # as Excel has it
        head, skip, given = head[1:], skip + 1, given or hint[1]
    for line in head:
        if len(line) > request.limits.max_columns:
            request.check_shape(0, max(map(line.count, ",;\t|")) + 1)
    delimiter = given or find_delimiter(head)
    parsed = list(split_rows(head, delimiter))
    rows, lines_before = [cells for cells, _ in parsed], [0, *(line for _, line in parsed)]
    layout = find_layout(rows, request)
    width = len(layout.names)
    request.check_shape(0, width)
    sample = rows[layout.body :][: max(2, min(20, 400 // width))]
    marks = _decimal_marks(sample)
    decimal = options.decimal or ("," if "," in marks else ".")
    doubtful = delimiter == ";" and not marks and not options.decimal
    # In a single column, only text tells "" from an empty line.
    lone = width == 1 and request.expected is not None
    numeric = set() if decimal == "," or lone else _plain_columns(sample, width, doubtful)
    line_bytes = sum(map(len, head[-3:])) // len(head[-3:]) + 1
    size = min(line_bytes * batch_rows(width), _LARGEST_RUN * (1 if width < 2000 else 3))

    def batches(as_text: Set[int]) -> Iterator[Batch]:
        parser = _Parser(delimiter, width, numeric - as_text)
        runs = content.lines(max(size, 2**16), skip + lines_before[layout.body])
        for run in _whole_rows(runs, delimiter):
            yield from parser.batches(run)

    read = {
        "format": "csv",
        "delimiter": delimiter,
        "header": layout.header,
        "skip_rows": skip + lines_before[layout.start],
    }
    return RawTable(layout.names, batches, read, layout.notices, marks)


def _decimal_marks(sample: Sequence[list[str]]) -> set[str]:
    cells = [cell.strip() for row in sample for cell in row[:500]]
    commas = [cell for cell in cells if "," in cell]
    marks = {number.mark for number in map(parse_number, commas) if number and number.mark}
    points = (parse_number(cell) for cell in cells if "." in cell)
    return marks | {"."} if any(number and number.mark == "." for number in points) else marks


def _plain_columns(sample: Sequence[list[str]], width: int, whole_only: bool) -> set[int]:
    """Those worth trying as floats straight away, which is several times faster than as text."""
    return {
        position
        for position, cells in zip(range(width), zip_longest(*sample, fillvalue=""), strict=False)
        if any(cells)
        and all(
            not cell
            or (
                PLAIN.fullmatch(cell)
                and (not whole_only if "." in cell else not loses_digits(cell))
            )
            for cell in cells
        )
    }


def _whole_rows(runs: Iterator[bytes], delimiter: str) -> Iterator[bytes]:
    """Runs that do not end inside a quoted cell."""
    # A quote opens a cell only at its start; elsewhere it is a mark, such as for inches.
    inner = rb"[^\n \t%s]" % re.escape(delimiter.replace(WHITESPACE, " ").encode())
    rows = re.compile(rb'(?:(?:[^"\n]++|(?<=%s)"|"(?:[^"]++|"")*+")*+\n)*+' % inner)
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
    if (quotes := data == _QUOTE).any():
        hits &= ~np.logical_xor.accumulate(quotes)
    return np.flatnonzero(hits)


@dataclass
class _Parser:
    delimiter: str
    width: int
    numeric: set[int]
    rows: int = 0

    def batches(self, run: bytes) -> Iterator[Batch]:
        if self.width > 1 and run.isspace() and self.delimiter.encode() not in run:
            return
        # Lines far shorter than the first ones would make too many cells at once.
        most = 2 * batch_rows(self.width)
        if len(run) > most and np.count_nonzero(np.frombuffer(run, np.uint8) == _NEWLINE) > most:
            ends = _unquoted(np.frombuffer(run, np.uint8), _NEWLINE)[most // 2 :: most // 2] + 1
            pieces = [run[a:b] for a, b in zip([0, *ends], [*ends, len(run)], strict=True)]
        else:
            pieces = [run]
        for piece in filter(None, pieces):
            batch = self._parse(piece)
            self.rows += batch.rows
            yield batch

    def _parse(self, run: bytes) -> Batch:
        mark = self.delimiter
        if mark == WHITESPACE:
            words = pl.Series(run.decode().split("\n")).str.extract_all(WORD)
            run, mark = words.list.join(" ").str.join("\n").item().encode(), " "
        if b'"' in run and f'{mark} "'.encode() in run:
            return self._parse_leniently(run, mark)
        for numeric in (self.numeric, set()) if self.numeric else (set(),):
            try:
                columns = _read(run, mark, self.width, numeric)
            except pl.exceptions.PolarsError:
                continue
            if numeric != self.numeric:
                self.numeric = {j for j in self.numeric if _all_floats(columns[j])}
            if not columns[-1].has_nulls():  # a short row would have left one
                return Batch(columns)
            data = np.frombuffer(run, np.uint8)
            before = np.searchsorted(_unquoted(data, ord(mark)), _unquoted(data, _NEWLINE))
            if len(before) == len(columns[0]):
                return Batch(columns, np.diff(before, prepend=0) + 1)
        return self._parse_leniently(run, mark)

    def _parse_leniently(self, run: bytes, mark: str) -> Batch:
        """For what polars refuses: loose quotes, and rows with cells to spare."""
        lines = chain(io.StringIO(run.decode(), newline="\n"), [_END])
        *rows, last = (cells for cells, _ in split_rows(lines, mark))
        if last != [_END]:
            row = self.rows + len(rows) + 1
            detail = f'A quote (") opens in row {row} and never closes. Close it, or double it.'
            raise Invalid("open_quote", detail, row=row)
        for row, cells in enumerate(rows, self.rows + 1):
            if len(cells) > self.width and "".join(cells[self.width :]).strip():
                detail = (
                    f"Row {row} has {len(cells)} cells where the table has {self.width}. Put "
                    "quotes around cells that hold the delimiter, or set delimiter or skip_rows."
                )
                raise Invalid("long_row", detail, row=row)
        columns = [
            pl.Series([cells[j] if j < len(cells) else None for cells in rows], dtype=pl.String)
            for j in range(self.width)
        ]
        return Batch(columns, np.array([len(cells) for cells in rows]))


def _read(run: bytes, mark: str, width: int, numeric: Set[int]) -> list[pl.Series]:
    # polars would take text that starts like a zlib or zstd stream, such as "x^2", for one.
    shield = run[:1] in b"x(\x1f"
    number, text = pl.Float64(), pl.String()
    return pl.read_csv(
        b"\n" + run if shield else run,
        has_header=False,
        skip_lines=int(shield),
        separator=mark,
        schema={f"c{j}": number if j in numeric else text for j in range(width)},
        missing_columns="insert",
        raise_if_empty=False,
    ).get_columns()


def _all_floats(texts: pl.Series) -> bool:
    return texts.cast(pl.Float64, strict=False).null_count() == texts.null_count()
