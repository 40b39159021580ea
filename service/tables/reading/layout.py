"""Where a table starts among the first rows of a sheet or a text file, and what names it has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat

from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.dates import date_readings
from service.tables.reading.dialect import usual_width
from service.tables.reading.names import fold
from service.tables.reading.numbers import MARKERS, PLAIN, UNITS, parse_number
from service.tables.reading.raw import Request
from service.tables.reading.scalars import BOOLEAN_WORDS, PADDING, quote

Row = list[str]
_JUDGED_COLUMNS, _JUDGED_ROWS, _LONGEST_PREAMBLE = 60, 8, 60
_UNIT = re.compile(
    rf"[(\[].*[)\]]|\S{{1,6}}/\S{{1,6}}|{UNITS}|[msKWVAh]|USD|EUR|GBP|[hkM]?Pa|m?bar|ppm|MW"
    r"|(?i:units?|years?|days?|hours?|min|sec|count|pcs|deg\w*|percent|m²)"
)


@dataclass(frozen=True)
class Layout:
    start: int  # the row of the header, or of the first data where there is none
    body: int  # the first row of data
    header: bool
    names: list[str]
    notices: list[Notice]


def find_layout(head: Sequence[Row], request: Request) -> Layout:
    options = request.options
    rows = [list(map(str.strip, row, repeat(PADDING))) for row in head[:_LONGEST_PREAMBLE]]
    used = [i for i, row in enumerate(rows) if any(row)]
    if not used:
        raise Invalid("empty_file", "The file holds no table. Check the export, and skip_rows.")
    sample = [rows[i] for i in used[max(len(used) // 2, len(used) - _JUDGED_ROWS) :]]
    width = usual_width(map(len, sample))
    valued = _valued_columns(sample, width)
    places = used[:1] if options.skip_rows is not None else used
    start = None
    if options.header is not False:
        start = _named_row(rows, places, request.expected_names)
        if start is None:
            start = _wordy_row(rows, places, valued, width)
    header = start is not None
    if start is None:
        start = next((i for i in places if not _is_title(rows[i], sample)), places[0])
        below = [rows[i] for i in used if i > start]
        given = options.header
        header = _is_header(rows[start], below, valued) if given is None else given
    notices = []
    if start > used[0]:
        message = (
            f"Left out what stands above the table, from {quote(next(filter(None, rows[used[0]])))}"
            " on. Set skip_rows if the table starts elsewhere."
        )
        notices.append(Notice(code="title_rows", message=message))
    if not header:
        width = max(width, len(rows[start]))
        return Layout(start, start, False, [""] * width, notices)
    body = start + 1
    if body + 1 < len(rows) and _is_units(rows[body], valued):
        message = f"Left out the row of units below the header: {quote(' '.join(rows[body]))}."
        notices.append(Notice(code="units_row", message=message))
        body += 1
    names = _names(rows[start], [row for row in rows[body:] if any(row)])
    return Layout(start, body, True, names, notices)


def is_value(cell: str) -> bool:
    """A number, a date, or true or false: not what a column is usually called."""
    if PLAIN.fullmatch(cell) or (len(cell) > 3 and cell.lower() in BOOLEAN_WORDS):
        return True
    return any(map(str.isdigit, cell)) and bool(parse_number(cell) or date_readings(cell))


def _is_word(cell: str) -> bool:
    return bool(cell) and cell not in MARKERS and not is_value(cell)


def _valued_columns(sample: Sequence[Row], width: int) -> list[int]:
    """Positions where the body holds values, so that a word there stands out."""
    half = _JUDGED_COLUMNS // 2
    found = []
    for j in sorted({*range(min(width, half)), *range(max(width - half, 0), width)}):
        cells = [row[j] for row in sample if j < len(row) and row[j] and row[j] not in MARKERS]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            found.append(j)
    return found


def _at(row: Row, positions: Sequence[int]) -> Row:
    return [row[j] for j in positions if j < len(row) and row[j]]


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _named_row(rows: Sequence[Row], places: Sequence[int], names: Sequence[str]) -> int | None:
    """The first row that holds most of the names which a model expects."""
    wanted = set(map(fold, names))
    for i in places if wanted else ():
        found = wanted.intersection(map(fold, rows[i]))
        if 2 * len(found) > len(wanted) and (found == wanted or any(map(_is_word, found))):
            return i
    return None


def _wordy_row(
    rows: Sequence[Row], places: Sequence[int], valued: Sequence[int], width: int
) -> int | None:
    """The fullest row that has words over the values, and no row of data above it."""
    best, best_score, fullest_data, data_rows = None, 0.0, 0, 0
    for i in places:
        row, cells = rows[i], _at(rows[i], valued)
        if any(map(is_value, cells)):
            if not row[0].endswith(":") and row[0][:1] != "#":
                fullest_data = max(fullest_data, _filled(row))
                data_rows += 1
            if fullest_data >= width or (best is not None and data_rows > _JUDGED_ROWS):
                break
        elif any(map(_is_word, cells)) and _filled(row) > fullest_data:
            index = not row[0] and all(row[1:]) and len(row) > 1
            score = min(len(set(row) - {""}) + index, width) - 0.5 * (_filled(row) > width)
            score -= 0.25 * (i + 1 < len(rows) and not any(rows[i + 1]))
            # One word over several columns is a title; over one column, only the last word counts.
            if score > best_score and (width < 3 or _filled(row) > 1):
                best, best_score = i, score
    if best is not None and width == 2 and _filled(rows[best]) == 1 and rows[best][0]:
        return best if len(valued) == 1 or len(places) == 1 else None
    return best


def _is_title(row: Row, sample: Sequence[Row]) -> bool:
    usual = max(map(_filled, sample))
    if row[0].startswith("# ") or (row[0] == "#" and len(row) != len(sample[-1])):
        return True
    return usual > 1 and _filled(row) == 1 and _is_word(row[0]) and (len(row) == 1 or usual > 2)


def _is_header(row: Row, below: Sequence[Row], valued: Sequence[int]) -> bool:
    """For a first row that has no words over the values, or numbers among its words."""
    cells = _at(row, valued)
    if not any(map(is_value, cells)):
        return not valued or (any(cells) and all(row[1:]) and len(row) > len(cells))
    if not below:
        return 2 * sum(map(_is_word, row)) > len(row) + 1
    numbers = [float(cell) for cell in row if PLAIN.fullmatch(cell)]
    rising = all(a < b for a, b in pairwise(numbers))
    whole = all(map(float.is_integer, numbers))
    words = sum(map(_is_word, cells))
    if words:
        if rising or whole or 2 * words >= len(cells):
            return True
    elif len(numbers) > 1 and whole and rising and 1900 <= numbers[0] <= numbers[-1] <= 2100:
        later = [float(c) for r in below for c in _at(r, valued) if PLAIN.fullmatch(c)]
        return not all(1900 <= value <= 2100 for value in later)  # years as names
    elif len(numbers) > 1 and numbers == list(range(len(numbers))) and "." not in "".join(row):
        # What pandas calls columns that have no names.
        if not row[0] or all("." in cell for cell in _at(below[0], valued)):
            return True
        if len(numbers) < 4:
            return False
    else:
        return False
    raise Invalid(
        "ambiguous_header",
        f"The first row, {quote(', '.join(row[:20]))}, may be names or data. "
        "Set header to true or false.",
    )


def _is_units(row: Row, valued: Sequence[int]) -> bool:
    cells = [cell for cell in _at(row, valued) if cell not in MARKERS]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    return 2 * units >= len(cells) > 0 and not any(map(is_value, row))


def _names(header: Row, body: Sequence[Row]) -> Row:
    width = usual_width(map(len, body))
    if header[0] == "#" and len(header) == width + 1 > 1:  # numpy.savetxt comments its header out
        return header[1:]
    names = [header[0].removeprefix("# "), *header[1:]]
    if len(names) + 1 == width > 2 and all(len(row) == width for row in body):
        labels = [row[0] for row in body]
        counted = labels == [str(i + 1) for i in range(len(labels))]
        labelled = len(set(labels)) == len(labels) > 1 and (counted or all(map(_is_word, labels)))
        if labelled and any(row[-1] for row in body):  # R's write.table leaves the corner out
            return ["", *names]
    if width > len(names) and not any(any(row[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    return names
