"""These checks refuse a stray quote in delimited text that would swallow rows."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from service.errors import Invalid
from service.tables.reading.types.numbers import MARKERS, parse_number
from service.tables.reading.types.scalars import quote

QUOTE, NEWLINE = ord('"'), ord("\n")
# Stands in for a quote that is part of a cell. Unicode keeps this code point for internal use.
_LITERAL = "\ufdd0"
_OVERRIDES = 'Set quoting to none if quotes are plain characters, or to backslash if \\" is one.'


def mask_literals(text: bytes, quoting: str | None) -> bytes:
    """Hides the quotes that are plain characters, so that only those of RFC 4180 are left."""
    literal = _LITERAL.encode()
    if quoting == "none":
        return text.replace(b'"', literal)
    if quoting == "backslash":
        return b"\\".join(piece.replace(b'\\"', literal) for piece in text.split(b"\\\\"))
    return text


def unmask(cell: str) -> str:
    return cell.replace(_LITERAL, '"')


def unmask_column(column: pl.Series) -> pl.Series:
    is_text = column.dtype == pl.String
    return column.str.replace_all(_LITERAL, '"', literal=True) if is_text else column


def are_paired(run: bytes, delimiter: str) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled inside one."""
    data = np.frombuffer(run, np.uint8)
    quotes = np.flatnonzero(data == QUOTE)
    if len(quotes) % 2:
        return False
    is_edge = np.zeros(256, bool)
    is_edge[[QUOTE, NEWLINE, ord(delimiter)]] = True
    # A run ends in a line feed, which index -1 finds for a quote at its very start.
    return bool(is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all())


def any_opens_a_cell(run: bytes, delimiter: str) -> bool:
    return run.startswith(b'"') or any(
        f'{edge}"'.encode() in run for edge in (delimiter, "\n", " ")
    )


def whole_rows_pattern(delimiter: str) -> re.Pattern[bytes]:
    """The pattern matches as many rows as end outside quotes."""
    # A quote opens a cell only at its start; elsewhere it is a mark, such as for inches.
    inner = rb"[^\n \t%s]" % re.escape(delimiter.encode())
    return re.compile(rb'(?:(?:[^"\n]++|(?<=%s)"|"(?:[^"]++|"")*+")*+\n)*+' % inner)


def check_closing(text: str, delimiter: str, row: int | None) -> None:
    """Refuse a row whose quoted cell goes on after its quote, unless it is as `"Big" Oak`."""
    mark = re.escape(delimiter)
    for cell in re.finditer(rf'(?:^|(?<={mark})) *"((?:[^"]++|"")*+)"([^\n{mark}]*)', text):
        inside, rest = cell.groups()
        if rest.strip() and ("\n" in inside or '\\"' in cell[0]):
            detail = (
                f"In {_place(row)}, the cell that starts {quote(_first_line(inside))} goes on "
                f'after its closing quote ("). {_OVERRIDES}'
            )
            raise Invalid("ambiguous_quotes", detail, row=row)


def check_swallowing(cells: Sequence[object], delimiter: str, row: int | None) -> None:
    """Refuse a row with a quoted cell whose lines would do as rows of the table."""
    for position, cell in enumerate(cells):
        if not isinstance(cell, str) or "\n" not in cell:
            continue
        lines = [line.split(delimiter) for line in cell.split("\n")]
        others = ["" if other is None else str(other) for other in cells]
        lines[0], lines[-1] = others[:position] + lines[0], lines[-1] + others[position + 1 :]
        lines = [line for line in lines if line != [""]]
        numbers = [j for j, other in enumerate(others) if parse_number(other.strip())]
        fitting = sum(
            len(line) == len(cells) and all(_may_be_number(line[j].strip()) for j in numbers)
            for line in lines
        )
        if fitting > 1 and 2 * fitting > len(lines):
            detail = (
                f'In {_place(row)}, a quote (") before {quote(_first_line(cell))} makes one cell '
                f"of {len(lines):,} lines that look like rows. Set quoting to none if they are "
                "rows, or to double if they are one cell."
            )
            raise Invalid("ambiguous_quotes", detail, row=row)


def rows_that_may_swallow(
    columns: Sequence[pl.Series], delimiter: str
) -> Iterator[tuple[int, tuple[object, ...]]]:
    """The index and cells of each row with a cell that holds line ends and a row's delimiters."""
    suspect = pl.repeat(False, len(columns[0]), eager=True)
    for column in columns:
        if column.dtype == pl.String:
            wide = column.str.count_matches(delimiter, literal=True) >= len(columns) - 1
            suspect |= (wide & column.str.contains("\n", literal=True)).fill_null(False)
    if suspect.any():
        rows = zip(*(column.filter(suspect) for column in columns), strict=True)
        yield from zip(suspect.arg_true(), rows, strict=True)


def never_closed(row: int) -> Invalid:
    detail = f'A quote (") opens in row {row} and never closes. Close it. {_OVERRIDES}'
    return Invalid("open_quote", detail, row=row)


def _may_be_number(cell: str) -> bool:
    return not cell or cell in MARKERS or parse_number(cell) is not None


def _place(row: int | None) -> str:
    return "the header or above it" if row is None else f"row {row}"


def _first_line(cell: str) -> str:
    return unmask(cell.partition("\n")[0])
