"""The delimiter of a text table is judged here from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from service.tables.reading.types.numbers import PLAIN, parse_number

WHITESPACE = "whitespace"
WORD = r'"(?:[^"]|"")*"|[^ \t\n]+'
_SPACED_NUMBERS = re.compile(r"[\d.]\s{2,}[-\d.]|^\s*[-\d.]+( [-\d.]+){2,}")
_JUDGED_ROWS, _JUDGED_CELLS = 20, 12

csv.field_size_limit(2**26)


def separator(delimiter: str) -> str:
    """Gives the one character that parts cells, once runs of whitespace are single spaces."""
    return " " if delimiter == WHITESPACE else delimiter


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, with the number of lines read so far."""
    if delimiter == WHITESPACE:
        lines, delimiter = (" ".join(re.findall(WORD, line)) for line in lines), " "
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((cells, reader.line_num) for cells in reader)


def usual_width(widths: Iterable[int]) -> int:
    """The width of the rows that hold most of the cells."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (width * counts[width], width), default=0)


def find_delimiter(head: Sequence[str]) -> str:
    lines = [line for line in head if line.strip()]
    lines = [line for line in lines if line[0] != "#"] or lines
    if len(lines) > 1 and "," not in lines[0] and _one_number_each(lines[1:]):
        return ";"  # a single column, whose commas belong to its numbers
    text = "".join(lines)
    marks = [mark for mark in "\t;|," if mark in text] + [WHITESPACE] * (" " in text)
    if len(marks) == 1 and marks != [WHITESPACE]:
        return marks[0]
    scores = {mark: _score(lines, mark) for mark in marks}
    return max((mark for mark in marks if scores[mark] > 0), key=scores.__getitem__, default=",")


def _one_number_each(lines: Sequence[str]) -> bool:
    return all(parse_number(line.strip()) for line in lines) and any("," in x for x in lines)


def _score(lines: Sequence[str], delimiter: str) -> float:
    """Scores a delimiter by the share of regular rows, less that of cells left unsplit."""
    rows = [cells for cells, _ in split_rows(lines, delimiter)]
    width = usual_width(len(row) for row in rows if len(row) > 1)
    regular = [row for row in rows if len(row) == width]
    if not regular:
        return 0
    cells = [cell for row in regular[-_JUDGED_ROWS:] for cell in row[:_JUDGED_CELLS]]
    score = len(regular) / len(rows) - sum(map(_compound, cells)) / len(cells)
    if delimiter != WHITESPACE:
        return max(score, 0.01)
    # Spaces occur inside names and values too, so they need more to show for them.
    numbers = sum(bool(PLAIN.fullmatch(cell)) for cell in cells) / len(cells)
    headed = len(rows[0]) in (width, width - 1) and (len(rows[0]) > 1 or lines[0][0] == '"')
    if len(regular) * 2 <= len(rows) or numbers < 0.1 or not (headed or numbers > 0.5):
        return 0
    return score - 0.25


def _compound(cell: str) -> float:
    if any(mark in cell for mark in "\t;|"):
        return 1
    if "," not in cell and " " not in cell:
        return 0
    if parse_number(cell.strip()):
        return 0
    return 1 if _SPACED_NUMBERS.search(cell) else 0.75 if "," in cell else 0
