"""These rules join headers of several rows, as pandas, survey tools and loggers write them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from service.tables.reading.types.dates import date_readings
from service.tables.reading.types.numbers import MARKERS, PLAIN, UNITS, parse_number
from service.tables.reading.types.scalars import BOOLEAN_WORDS

Row = list[str]
_MOST_ROWS = 4  # below the names
_UNIT = re.compile(
    rf"[(\[].*[)\]]|\S{{1,6}}/\S{{1,6}}|{UNITS}|[msKWVAh]|USD|EUR|GBP|[hkM]?Pa|m?bar|ppm|MW"
    r"|(?i:units?|years?|days?|hours?|min|sec|count|pcs|deg\w*|percent|m²)"
)
_RULE = re.compile(r"[-=+:| ]*")
_TYPE = re.compile(
    r"<\w+>|\d+[sdn]|(?i:(u?int|float|[fiu])\d+|int|integer|bigint|float|double|real|numeric|number"
    r"|decimal|str|string|text|varchar|object|bool|boolean|date|datetime|continuous|discrete)"
)
_ANSWER_KINDS = ("Response", "Open-Ended Response")  # SurveyMonkey's second row


def is_value(cell: str) -> bool:
    """Whether the cell is a number, a date or a boolean, which a column is seldom called."""
    if PLAIN.fullmatch(cell) or (len(cell) > 3 and cell.lower() in BOOLEAN_WORDS):
        return True
    if not any(map(str.isdigit, cell)):
        return False
    number = parse_number(cell)
    if number and number.letter and cell[:-1].isdigit():  # 3M and 10K are common names.
        return False
    return bool(number or date_readings(cell))


def is_word(cell: str) -> bool:
    return bool(cell) and cell not in MARKERS and not is_value(cell)


def cells_at(row: Row, positions: Sequence[int]) -> Row:
    return [row[j] for j in positions if j < len(row) and row[j]]


def filled(row: Row) -> int:
    return len(row) - row.count("")


def is_rule(row: Row) -> bool:
    """Whether the row is a line of dashes: three or more, since two may be a missing value."""
    return all(map(_RULE.fullmatch, row)) and any("---" in cell or "===" in cell for cell in row)


def is_units(row: Row, valued: Sequence[int]) -> bool:
    cells = [cell for cell in cells_at(row, valued) if cell not in MARKERS]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    return 2 * units >= len(cells) > 0 and not any(map(is_value, row))


def first_level(rows: Sequence[Row], names_at: int, first: int, valued: Sequence[int]) -> int:
    """Finds the top row of names that stands directly above `names_at`, from `first` on."""
    while names_at > first and _is_level(rows[names_at - 1], rows[names_at], valued):
        names_at -= 1
    return names_at


def header_span(
    rows: Sequence[Row], names_at: int, first: int, valued: Sequence[int], predicting: bool
) -> range:
    """The rows of the header around the row of names, from row `first` on.

    `valued` are the columns that hold numbers or dates. Among rows to predict, a row of stray words
    must be refused and not left out, so only the marks of known tools count.
    """
    levels = first_level(rows, names_at, first, valued)
    end = names_at + 1
    for at in range(end, min(end + _MOST_ROWS, len(rows))):
        row, cells = rows[at], cells_at(rows[at], valued)
        if not any(row) or any(map(is_value, cells)):
            break
        if _names_the_index(row):
            end = at + 1 if _ends_header(rows[levels:at], valued, predicting) else end
            break
        if is_rule(row) or _is_import_ids(row) or _is_types(row) or _is_answer_kinds(row):
            end = at + 1
        elif at == end and at + 1 < len(rows):
            spanned = _tells_apart(rows[at - 1], row, valued)
            described = not predicting and _describes(row, rows[at + 1 :], valued)
            end += is_units(row, valued) or spanned or described
    names = join_names(rows[names_at:end], valued)
    unclear = any(count > 1 for name, count in Counter(names).items() if name) or any(
        not name and any(cells_at(level, [j]) for level in rows[levels:names_at])
        for j, name in enumerate(names)
    )
    return range(levels if unclear or _is_answer_kinds(rows[names_at]) else names_at, end)


def join_names(header: Sequence[Row], valued: Sequence[int]) -> Row:
    """The fullest row's names. One that is absent or shared is joined with those of other rows."""
    first, *rest = header
    if not rest:
        return first
    index = rest.pop() if _names_the_index(rest[-1]) else []
    notes = (is_rule, _is_import_ids, _is_types)
    rest = [row for row in rest if not is_units(row, valued) or _tells_apart(first, row, valued)]
    levels = [first, *(row for row in rest if any(row) and not any(is_a(row) for is_a in notes))]
    width = max(map(len, levels))
    levels = [row + [""] * (width - len(row)) for row in levels]
    surveyed = any(map(_is_answer_kinds, levels))
    main = levels[0] if surveyed else max(levels, key=lambda row: len(set(row) - {""}))
    # A name that spans several columns stands over the first of them.
    spread = [list(accumulate(row, _or_left)) for row in levels]
    counts, last, names = Counter(main), levels[-1], []
    for j, name in enumerate(main):
        spans = j + 1 < width and not main[j + 1] and last[j + 1] and last[j]
        if not name or counts[name] > 1 or spans:
            parts = (row[j] for row in (spread if last[j] else levels))
            name = " ".join(dict.fromkeys(p for p in parts if p and p not in _ANSWER_KINDS))
        names.append(name)
    return [*index[:1], *names[1:]] if index else names


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _is_level(row: Row, below: Row, valued: Sequence[int]) -> bool:
    """Whether a row above the names holds names too, and is no title or comment."""
    if filled(row) < 1 + bool(row and row[0]) or len(row) != len(below):
        return False
    is_detail = row[0].endswith(":") or row[0].startswith("#")
    return not is_detail and not any(map(is_value, cells_at(row, valued)))


def _names_the_index(row: Row) -> bool:
    """Below a header of several rows, pandas gives the index's name a row to itself."""
    return len(row) > 1 and is_word(row[0]) and not any(row[1:])


def _ends_header(above: Sequence[Row], valued: Sequence[int], predicting: bool) -> bool:
    """Whether a lone word below these rows is an index's name, and not a row with gaps."""
    last, out_of_place = above[-1], 0 in valued and len(valued) > 1
    if not any(map(is_word, cells_at(last, valued))):
        return False
    if len(above) == 1:
        return out_of_place and not predicting
    # pandas repeats the names of one level, or else fills every level.
    return out_of_place or len(set(last)) < len(last) or all(all(row[1:]) for row in above)


def _is_import_ids(row: Row) -> bool:
    return any(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in row)  # Qualtrics


def _is_answer_kinds(row: Row) -> bool:
    kinds = [cell for cell in row if cell in _ANSWER_KINDS]
    return _ANSWER_KINDS[1] in kinds or len(kinds) > 1 or (bool(kinds) and not row[0])


def _is_types(row: Row) -> bool:
    return len(row) > 1 and all(map(_TYPE.fullmatch, row)) and any(map(is_word, row))


def _tells_apart(above: Row, row: Row, valued: Sequence[int]) -> bool:
    """Whether the row names a column of values for which the row above has no name of its own."""
    counts = Counter(above)
    unclear = [j for j in valued if 0 < j < len(above) and (not above[j] or counts[above[j]] > 1)]
    return any(map(is_word, cells_at(row, unclear)))


def _describes(row: Row, below: Sequence[Row], valued: Sequence[int]) -> bool:
    """Whether the row has a label or a question over each column of values."""
    cells = cells_at(row, valued)
    words = set(filter(is_word, cells))
    # A word that comes again further down is a code for a missing value.
    if any(words.intersection(cells_at(later, valued)) for later in below):
        return False
    asks = any(len(word) > 3 and word.endswith("?") for word in words)
    return asks or (len(words) > 1 and 2 * sum(map(is_word, cells)) > len(valued))
