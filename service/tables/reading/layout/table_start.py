"""Where a table starts among the first rows of a sheet or a text file, and what names it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat

from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.formats.dialect import usual_width
from service.tables.reading.layout.headers import (
    Row,
    cells_at,
    filled,
    first_level,
    header_span,
    is_rule,
    is_units,
    is_value,
    is_word,
    join_names,
)
from service.tables.reading.layout.row_names import name_short_header
from service.tables.reading.names import fold
from service.tables.reading.raw import Request
from service.tables.reading.types.dates import date_readings
from service.tables.reading.types.numbers import MARKERS, PLAIN
from service.tables.reading.types.scalars import PADDING, quote

_JUDGED_COLUMNS, _JUDGED_ROWS, _LONGEST_PREAMBLE = 60, 8, 60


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
    rows = [list(map(str.strip, row, repeat(PADDING))) for row in head[:_LONGEST_PREAMBLE]]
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
        start = _row_of_periods(rows, places, valued)
        if start is None and (found := name_short_header(rows, request, quoted, loose_commas)):
            start, notices = found
        if start is None:
            start = _named_row(rows, places, request.expected_names)
        if start is None:
            start = _wordy_row(rows, places, valued, width)
    header = start is not None
    if start is None:
        start = next((i for i in places if not _is_title(rows[i], sample)), places[0])
        below = [rows[i] for i in used if i > start]
        given = options.header if options.header is not None else bool(options.header_rows) or None
        header = _is_header(rows[start], below, valued) if given is None else given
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
            f"Left out what stands above the table, from {quote(next(filter(None, rows[used[0]])))}"
            " on. Set skip_rows if the table starts elsewhere."
        )
        notices.append(Notice(code="title_rows", message=message))
    if len(span) > 1 and not options.header_rows:
        notices.append(_about_header(rows[span.start : span.stop], valued))
    return Layout(span.start, span.stop, names, notices)


def _about_header(header: Sequence[Row], valued: Sequence[int]) -> Notice:
    last = quote(" ".join(filter(None, header[-1][:50])))
    if len(header) == 2 and is_units(header[1], valued):
        message = f"Left out the row of units below the header: {last}."
        return Notice(code="units_row", message=message)
    message = (
        f"Took {len(header)} rows for the header, down to {last}. "
        "Set header_rows if the data starts elsewhere."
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


def _row_of_periods(
    rows: Sequence[Row], places: Sequence[int], valued: Sequence[int]
) -> int | None:
    """The first row that has a run of years or dates over columns of other numbers."""
    for i in places:
        periods = [j for j in valued if j < len(rows[i]) and _is_period(rows[i][j])]
        cells = cells_at(rows[i], periods)
        values = list(filter(is_value, cells_at(rows[i], valued)))
        if len(cells) > 1 and len(cells) == len(values) == len(set(cells)):
            below = [cell for row in rows[i + 1 :] for cell in cells_at(row, periods)]
            in_order = (
                cells in (sorted(cells), sorted(cells, reverse=True)) or not cells[0].isdigit()
            )
            if below and in_order and 2 * sum(map(_is_period, below[:200])) < len(below[:200]):
                return i
        # Names over all the values end the search, and so does a full row of data.
        words = set(filter(is_word, cells_at(rows[i], valued)))
        if len(words) == len(valued) or len(values) == len(valued):
            break
    return None


def _is_period(cell: str) -> bool:
    if cell.isascii() and cell.isdigit():
        return len(cell) == 4 and 1900 <= int(cell) <= 2100
    return not PLAIN.fullmatch(cell) and is_value(cell) and bool(date_readings(cell))


def _named_row(rows: Sequence[Row], places: Sequence[int], names: Sequence[str]) -> int | None:
    """The first row that holds most of the names which a model expects."""
    wanted = set(map(fold, names))
    for i in places if wanted else ():
        found = wanted.intersection(map(fold, rows[i]))
        if 2 * len(found) > len(wanted) and (found == wanted or any(map(is_word, found))):
            return i
    return None


def _wordy_row(
    rows: Sequence[Row], places: Sequence[int], valued: Sequence[int], width: int
) -> int | None:
    """The fullest row that has words over the values, and no row of data above it."""
    best, best_score, fullest_data, data_rows = None, 0.0, 0, 0
    for i in places:
        row, cells = rows[i], cells_at(rows[i], valued)
        if any(map(is_value, cells)):
            if not row[0].endswith(":") and row[0][:1] != "#":
                fullest_data = max(fullest_data, filled(row))
                data_rows += 1
            if fullest_data >= width or (best is not None and data_rows > _JUDGED_ROWS):
                break
        elif any(map(is_word, cells)) and filled(row) > fullest_data:
            index = not row[0] and all(row[1:]) and len(row) > 1
            score = min(len(set(row) - {""}) + index, width) - 0.5 * (filled(row) > width)
            score -= 0.25 * (i + 1 < len(rows) and not any(rows[i + 1]))
            # One word over several columns is a title; over one column, only the last word counts.
            if score > best_score and (width < 3 or filled(row) > 1):
                best, best_score = i, score
    if best is not None and width == 2 and filled(rows[best]) == 1 and rows[best][0]:
        return best if len(valued) == 1 or len(places) == 1 else None
    return best


def _is_title(row: Row, sample: Sequence[Row]) -> bool:
    usual = max(map(filled, sample))
    if row[0].startswith("# ") or (row[0] == "#" and len(row) != len(sample[-1])):
        return True
    return usual > 1 and filled(row) == 1 and is_word(row[0]) and (len(row) == 1 or usual > 2)


def _is_header(row: Row, below: Sequence[Row], valued: Sequence[int]) -> bool:
    """For a first row that has no words over the values, or numbers among its words."""
    cells = cells_at(row, valued)
    if not any(map(is_value, cells)):
        return not valued or (any(cells) and all(row[1:]) and len(row) > len(cells))
    if not below:
        return 2 * sum(map(is_word, row)) > len(row) + 1
    numbers = [float(cell) for cell in row if PLAIN.fullmatch(cell)]
    rising = all(a < b for a, b in pairwise(numbers))
    whole = all(map(float.is_integer, numbers))
    words = sum(map(is_word, cells))
    if words:
        if rising or whole or 2 * words >= len(cells):
            return True
    elif len(numbers) > 1 and whole and rising and 1900 <= numbers[0] <= numbers[-1] <= 2100:
        later = [float(c) for r in below for c in cells_at(r, valued) if PLAIN.fullmatch(c)]
        return not all(1900 <= value <= 2100 for value in later)  # years as names
    elif len(numbers) > 1 and numbers == list(range(len(numbers))) and "." not in "".join(row):
        # What pandas calls columns that have no names.
        if not row[0] or all("." in cell for cell in cells_at(below[0], valued)):
            return True
        if len(numbers) < 4:
            return False
    elif not _may_be_numbered(numbers, row, below, valued):
        return False
    raise Invalid(
        "ambiguous_header",
        f"The first row, {quote(', '.join(row[:20]))}, may be names or data. "
        "Set header to true or false.",
    )


def _may_be_numbered(
    numbers: Sequence[float], row: Row, below: Sequence[Row], valued: Sequence[int]
) -> bool:
    """Whether a row is a label and then one year, or even steps as of wavelengths, over others."""
    if not is_word(row[0]) or len(below) < 3:
        return False
    if len(numbers) == 1:
        later = [float(c) for r in below for c in cells_at(r, valued) if PLAIN.fullmatch(c)]
        return any(map(_is_period, row)) and not any(500 <= value <= 8000 for value in later)
    steps = {round(b - a, 6) for a, b in pairwise(numbers)}
    return len(numbers) > 4 and len(steps) == 1 and steps != {0}


def _names(header: Row, body: Sequence[Row]) -> Row:
    width = usual_width(map(len, body))
    if header[0] == "#" and len(header) == width + 1 > 1:  # numpy.savetxt comments its header out
        return header[1:]
    names = [header[0].removeprefix("# "), *header[1:]]
    if width > len(names) and not any(any(row[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    return names
