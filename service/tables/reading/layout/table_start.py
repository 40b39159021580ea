"""`find_layout` finds where a table starts among a file's first rows, and names its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.formats.dialect import usual_width
from service.tables.reading.layout.headers import (
    Row,
    filled,
    first_level,
    header_span,
    is_rule,
    is_units,
    is_value,
    is_word,
    join_names,
)
from service.tables.reading.layout.name_row import is_header, named_row, row_of_periods, wordy_row
from service.tables.reading.layout.row_names import name_short_header
from service.tables.reading.raw import HEAD_ROWS, Request
from service.tables.reading.types.numbers import MARKERS
from service.tables.reading.types.scalars import PADDING, quote

_JUDGED_COLUMNS, _JUDGED_ROWS = 60, 8


@dataclass(frozen=True)
class Layout:
    start: int  # the first row of the header, or of the data where there is none
    body: int  # the first row of data
    names: list[str]
    notices: list[Notice]

    @property
    def read(self) -> dict[str, object]:
        """What was found, in the words of the overrides."""
        rows = self.body - self.start
        return {"header": rows > 0, "header_rows": rows if rows > 1 else None}


def find_layout(
    head: Sequence[Row], request: Request, quoted: bool = False, loose_commas: bool = False
) -> Layout:
    """With `quoted`, rows start with a quote. With `loose_commas`, a comma may part a number."""
    options = request.options
    rows = [list(map(str.strip, row, repeat(PADDING))) for row in head[:HEAD_ROWS]]
    used = [i for i, row in enumerate(rows) if any(row)]
    if not used:
        raise Invalid("empty_file", "The file holds no table. Check the export, and skip_rows.")
    sample = [rows[i] for i in used[max(len(used) // 2, len(used) - _JUDGED_ROWS) :]]
    sample = [row for row in sample if not is_rule(row)] or sample
    width = usual_width(map(len, sample))
    valued = _valued_columns(sample, width)
    places = used[:1] if options.skip_rows is not None else used
    start = None
    notices: list[Notice] = []
    if options.header is not False:
        start = row_of_periods(rows, places, valued)
        if start is None and (found := name_short_header(rows, request, quoted, loose_commas)):
            start, notices = found
        if start is None:
            start = named_row(rows, places, request.folded_names)
        if start is None:
            start = wordy_row(rows, places, valued, width)
    header = start is not None
    if start is None:
        start = next((i for i in places if not _is_title(rows[i], sample)), places[0])
        below = [rows[i] for i in used if i > start]
        given = options.header if options.header is not None else bool(options.header_rows) or None
        header = is_header(rows[start], below, valued) if given is None else given
    if not header:
        span, names = range(start, start), [""] * max(width, len(rows[start]))
    else:
        span = header_span(rows, start, places[0], valued, request.expected is not None)
        if options.header_rows:
            # The fullest row need not be the first.
            top = max(first_level(rows, start, places[0], valued), span.stop - options.header_rows)
            span = range(min(top, start), min(min(top, start) + options.header_rows, len(rows)))
        names = join_names(rows[span.start : span.stop], valued)
        names = _names(names, [row for row in rows[span.stop :] if any(row)])
    if span.start > used[0]:
        message = (
            f"The lines above the table, from {quote(next(filter(None, rows[used[0]])))} on, were "
            "left out. Set skip_rows if the table starts elsewhere."
        )
        notices.append(Notice(code="title_rows", message=message))
    if len(span) > 1 and not options.header_rows:
        notices.append(_about_header(rows[span.start : span.stop], valued))
    return Layout(span.start, span.stop, names, notices)


def _about_header(header: Sequence[Row], valued: Sequence[int]) -> Notice:
    last = quote(" ".join(filter(None, header[-1][:50])))
    if len(header) == 2 and is_units(header[1], valued):
        message = f"The row of units below the header, {last}, was left out."
        return Notice(code="units_row", message=message)
    message = (
        f"The header was taken to have {len(header)} rows, down to {last}. Set header_rows if the "
        "data starts elsewhere."
    )
    return Notice(code="header_rows", message=message)


def _valued_columns(sample: Sequence[Row], width: int) -> list[int]:
    """Positions where the body holds values, so that a word there stands out."""
    half = _JUDGED_COLUMNS // 2
    found = []
    for j in sorted({*range(min(width, half)), *range(max(width - half, 0), width)}):
        cells = [row[j] for row in sample if j < len(row) and row[j] and row[j] not in MARKERS]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            found.append(j)
    return found


def _is_title(row: Row, sample: Sequence[Row]) -> bool:
    usual = max(map(filled, sample))
    if row[0].startswith("# ") or (row[0] == "#" and len(row) != len(sample[-1])):
        return True
    return usual > 1 and filled(row) == 1 and is_word(row[0]) and (len(row) == 1 or usual > 2)


def _names(header: Row, body: Sequence[Row]) -> Row:
    width = usual_width(map(len, body))
    if header[0] == "#" and len(header) == width + 1 > 1:  # numpy.savetxt comments its header out
        return header[1:]
    names = [header[0].removeprefix("# "), *header[1:]]
    if width > len(names) and not any(any(row[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    return names
