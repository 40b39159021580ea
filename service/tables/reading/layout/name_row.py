"""These rules find the row that names the columns, among the first rows of a table."""

from collections.abc import Sequence
from itertools import pairwise

from service.errors import Invalid
from service.tables.reading.layout.headers import (
    Row,
    cells_at,
    filled,
    is_value,
    is_word,
)
from service.tables.reading.names import fold
from service.tables.reading.types.dates import date_readings
from service.tables.reading.types.numbers import PLAIN
from service.tables.reading.types.scalars import quote

_JUDGED_ROWS = 8


def row_of_periods(rows: Sequence[Row], places: Sequence[int], valued: Sequence[int]) -> int | None:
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


def named_row(rows: Sequence[Row], places: Sequence[int], wanted: set[str]) -> int | None:
    """The first row that holds most of the names which a model expects."""
    for i in places if wanted else ():
        found = wanted.intersection(map(fold, rows[i]))
        if 2 * len(found) > len(wanted) and (found == wanted or any(map(is_word, found))):
            return i
    return None


def wordy_row(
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


def is_header(row: Row, below: Sequence[Row], valued: Sequence[int]) -> bool:
    """Judges a first row that has no words over the values, or numbers among its words."""
    cells = cells_at(row, valued)
    if not any(map(is_value, cells)):
        return not valued or (any(cells) and all(row[1:]) and len(row) > len(cells))
    if not below:
        return 2 * sum(map(is_word, row)) > len(row) + 1
    numbers = [float(cell) for cell in row if PLAIN.fullmatch(cell)]
    rising = all(a < b for a, b in pairwise(numbers))
    whole = all(map(float.is_integer, numbers))
    words = sum(map(is_word, cells))
    later = [float(c) for r in below for c in cells_at(r, valued) if PLAIN.fullmatch(c)]
    if words:
        if rising or whole or 2 * words >= len(cells):
            return True
    elif len(numbers) > 1 and whole and rising and 1900 <= numbers[0] <= numbers[-1] <= 2100:
        return not all(1900 <= value <= 2100 for value in later)  # years as names
    elif len(numbers) > 1 and numbers == list(range(len(numbers))) and "." not in "".join(row):
        # What pandas calls columns that have no names.
        if not row[0] or all("." in cell for cell in cells_at(below[0], valued)):
            return True
        if len(numbers) < 4:
            return False
    elif len(below) < 3 or not _may_be_numbered(numbers, row, later):
        return False
    raise Invalid(
        "ambiguous_header",
        f"The first row, {quote(', '.join(row[:20]))}, may be names or data. "
        "Set header to true or false.",
    )


def _may_be_numbered(numbers: Sequence[float], row: Row, later: Sequence[float]) -> bool:
    """Whether a row is a label and then one year, or even steps as of wavelengths, over others."""
    if not is_word(row[0]):
        return False
    if len(numbers) == 1:
        return any(map(_is_period, row)) and not any(500 <= value <= 8000 for value in later)
    steps = {round(b - a, 6) for a, b in pairwise(numbers)}
    return len(numbers) > 4 and len(steps) == 1 and steps != {0}
