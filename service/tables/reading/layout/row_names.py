"""A header can be one name short, as R's write.table leaves it above the row names."""

from collections.abc import Sequence
from itertools import pairwise

from api_schemas.notices import Notice
from service.tables.reading.layout.headers import Row, is_value, is_word
from service.tables.reading.names import fold
from service.tables.reading.raw import Request
from service.tables.reading.types.numbers import PLAIN


def name_short_header(
    rows: list[Row], request: Request, quoted: bool, loose_commas: bool
) -> tuple[int, list[Notice]] | None:
    """Give such a header its empty name in `rows`, and say which row it is."""
    given = request.options.row_names
    used = [i for i, row in enumerate(rows) if any(row)]
    width = len(rows[used[len(used) // 2]])
    full = next(place for place, i in enumerate(used) if len(rows[i]) == width)
    if not full or len(rows[at := used[full - 1]]) != width - 1:
        return None
    header, body = rows[at], [rows[i] for i in used[full:] if len(rows[i]) == width]
    if given is not None:
        rows[at] = ["", *header] if given else [*header, ""]
        return at, []
    # A title or a comment may have that many cells too, but a header then follows it.
    titled = not any(map(is_value, body[0])) and any(is_value(c) for r in body[1:9] for c in r[:99])
    if titled or header[0].startswith("#") or not any(row[-1] for row in body):
        return None
    labels = [row[0] for row in body]
    counted = labels in ([str(i + first) for i in range(len(labels))] for first in (0, 1))
    known = request.folded_names & set(map(fold, header))
    if not (quoted or (counted and len(body) > 1)):
        if (width == 2 and not known) or len(body) < 2 or (loose_commas and _splits_numbers(body)):
            return None
        if not any(map(is_word, header[:99])):
            return None
    fractions = any(PLAIN.fullmatch(label) and not label.isdigit() for label in labels)
    if (fractions and not quoted) or len(set(labels) - {""}) < len(labels):
        return None
    rows[at] = ["", *header]
    message = (
        "The header is one name short, so the first column is taken for row names. "
        "Set row_names to false if it is the last column that has no name."
    )
    return at, [Notice(code="row_names", message=message)]


def _splits_numbers(body: Sequence[Row]) -> bool:
    """Whether every row's extra cell may come from a comma in a number, as in 12,50 or 1,200."""
    for before, after in pairwise(zip(*body, strict=True)):
        lengths = set(map(len, after))
        whole = all(cell.lstrip("-").isdigit() for cell in before) and all(map(str.isdigit, after))
        if whole and len(lengths) == 1 and max(lengths) <= 3:
            return True
    return False
