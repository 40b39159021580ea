"""CSV, TSV and text aligned with spaces."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import filterfalse, pairwise, zip_longest

from service.tables.reading.ahead import one_ahead
from service.tables.reading.content import Content
from service.tables.reading.formats import quotes
from service.tables.reading.formats.csv_parser import Parser
from service.tables.reading.formats.dialect import WHITESPACE, find_delimiter, separator, split_rows
from service.tables.reading.layout.table_start import find_layout
from service.tables.reading.raw import Batch, Lines, RawTable, Request, batch_rows
from service.tables.reading.types.numbers import MARKERS, parse_number

_RUN_BYTES, _WIDE_RUN_BYTES = 2**23, 3 * 2**25
_PADDED = re.compile(r"0\d+")
# By decimal mark. Whole numbers that are zero-padded, or too long for a float, stay text.
_PLAIN = {
    mark: re.compile(rf"(?!0\d+$)[+-]?(\d{{1,15}}{fraction})([eE][+-]?\d+)?", re.ASCII)
    for mark, fraction in ((".", r"|\d+\.\d*|\.\d+"), (",", r"|\d+,\d+"), (None, ""))
}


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
    head = [quotes.mask_literals(line.encode(), options.quoting).decode() for line in head]
    delimiter = given or find_delimiter(head)
    parsed = list(split_rows(head, delimiter))
    rows, lines_before = [cells for cells, _ in parsed], [0, *(line for _, line in parsed)]
    if options.quoting in ("none", "backslash"):
        rows = [list(map(quotes.unmask, cells)) for cells in rows]
    quoted = bool(head) and head[-1].startswith('"')
    layout = find_layout(rows, request, quoted, loose_commas=delimiter == "," and not quoted)
    if options.quoting is None:
        _check_quotes(head, rows[: layout.body], lines_before, delimiter)
    width = len(layout.names)
    request.check_shape(0, width)
    sample = rows[layout.body :][: max(2, min(20, 400 // width))]
    marks: set[str] = {options.decimal} if options.decimal else _decimal_marks(sample)
    decimal = "," if "," in marks else "."
    # Among semicolons, 1.234 is no fraction until some other number says so.
    settled = len(marks) == 1 or (not marks and delimiter != ";")
    numeric, marker = _number_columns(sample, width, decimal if settled else None)
    # In a single column, only text tells "" from an empty line.
    if len(marks) > 1 or decimal == delimiter or (width == 1 and request.expected is not None):
        numeric, marker = set(), None
    if any(_PADDED.fullmatch(cell) for row in sample for cell in row):
        # Searching for lost zeros would always find these, and have the file read twice.
        numeric -= {j for j in numeric if _is_whole(sample, j) and _fewest_digits(sample, j) > 1}
    line_bytes = sum(map(len, head[-3:])) // len(head[-3:]) + 1
    # Each run costs something for each column, so those of a wide table are longer.
    most = min(max(_RUN_BYTES, 5000 * width), _WIDE_RUN_BYTES)
    size = max(min(line_bytes * batch_rows(width), most), 2**16)

    def body(size: int) -> Iterator[bytes]:
        return content.lines(size, skip + lines_before[layout.body])

    def batches(as_text: Set[int]) -> Iterator[Batch]:
        parser = Parser(delimiter, width, numeric - as_text, decimal, marker, options.quoting)
        runs = body(size)
        if content.size < 2 * size:
            return parser.batches(runs)
        # Parsing alone uses every core, so the steps before and after it run meanwhile.
        return one_ahead(parser.batches(one_ahead(runs)))

    def may_be_padded(lows: Mapping[int, float]) -> set[int]:
        """Finds columns that may have lost leading zeros, as 2134 after 10001 suggests."""
        short = {j for j, low in lows.items() if len(f"{low:.0f}") < _fewest_digits(sample, j)}
        # Searching the text is far quicker than reading it again, and seldom finds anything.
        starts = {"\n", '"', " ", "\t" if delimiter == WHITESPACE else delimiter}
        padded = re.compile(rb"0(?<=[%s]0)\d" % re.escape("".join(starts).encode()))
        runs = body(size) if short else ()
        return short if any(padded.search(b"\n" + run) for run in runs) else set()

    read = {
        "format": "csv",
        "delimiter": delimiter,
        **layout.read,
        "skip_rows": skip + lines_before[layout.start],
    }
    markers = {marker} if marker else set()
    usual = settled and decimal == "." and options.quoting in (None, "double")
    header = head[lines_before[layout.start] : lines_before[layout.body]]
    return RawTable(
        layout.names,
        batches,
        read,
        layout.notices,
        marks,
        markers,
        may_be_padded=may_be_padded,
        header=next(csv.reader(header, delimiter=delimiter), ()) if len(delimiter) == 1 else (),
        lines=Lines(body, delimiter) if usual else None,
    )


def _check_quotes(
    lines: Sequence[str], rows: Sequence[list[str]], lines_before: Sequence[int], delimiter: str
) -> None:
    """Check the rows above the data, which the parser never sees."""
    mark = separator(delimiter)
    for cells, (start, end) in zip(rows, pairwise(lines_before), strict=False):
        if end - start > 1:
            quotes.check_closing("".join(lines[start:end]), mark, None)
            quotes.check_swallowing(cells, mark, None)


def _cells(sample: Sequence[list[str]], position: int) -> Iterator[str]:
    return (row[position] for row in sample if position < len(row))


def _is_whole(sample: Sequence[list[str]], position: int) -> bool:
    return not any("." in cell or "," in cell for cell in _cells(sample, position))


def _fewest_digits(sample: Sequence[list[str]], position: int) -> int:
    return min(map(len, filter(str.isdigit, _cells(sample, position))), default=0)


def _decimal_marks(sample: Sequence[list[str]]) -> set[str]:
    cells = [cell.strip() for row in sample for cell in row[:500]]
    commas = [cell for cell in cells if "," in cell]
    marks = {number.mark for number in map(parse_number, commas) if number and number.mark}
    points = (parse_number(cell) for cell in cells if "." in cell)
    return marks | {"."} if any(number and number.mark == "." for number in points) else marks


def _number_columns(
    sample: Sequence[list[str]], width: int, decimal: str | None
) -> tuple[set[int], str | None]:
    """Positions that hold plain numbers so far, and the word that they use for a missing one."""
    plain = _PLAIN[decimal]
    unusual = set(filterfalse(plain.fullmatch, set().union(*sample, [""])))
    positions, marker = set(), None
    for position, cells in zip(range(width), zip_longest(*sample, fillvalue=""), strict=False):
        if unusual.isdisjoint(cells):
            positions.add(position)
            continue
        odd = unusual.intersection(cells)
        words = odd - {""}
        if words and (len(words) > 1 or not words <= MARKERS or marker not in (None, *words)):
            continue
        if not odd.issuperset(cells):
            positions.add(position)
            marker = marker or next(iter(words), None)
        elif words and words == {marker}:
            positions.add(position)
    return positions, marker
