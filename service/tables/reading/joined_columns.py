"""The record of a joined table's column is merged from those of its pieces."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from api_schemas.datasets import Column
from service.errors import Invalid
from service.tables.reading.profiles import TOP_LEVELS
from service.tables.reading.types.scalars import quote
from service.tables.table import DTYPES

# How cells are read: where the first table says nothing, a later one may.
_FIRST_KNOWN = ("unit", "decimal", "thousands", "magnitude_letters", "dash_is_zero", "date_order")


def join_columns(pieces: Sequence[Column], rows: Sequence[int]) -> Column:
    filled = [(c, n - c.missing) for c, n in zip(pieces, rows, strict=True) if c.missing < n]
    facts: dict[str, object] = {"missing": sum(column.missing for column in pieces)}
    if not filled:
        return pieces[0].model_copy(update=facts)
    lead = filled[0][0]
    with_unit = next((column for column, _ in filled if column.unit), lead)
    for fact in _FIRST_KNOWN:
        facts[fact] = next(filter(None, (getattr(column, fact) for column, _ in filled)), None)
    for column, _ in filled:
        # A bare 7 beside 5% may be 7% or 700%.
        same_unit = column.unit == with_unit.unit or (column.unit is None and with_unit.unit != "%")
        if DTYPES[column.type] != DTYPES[lead.type] or not same_unit:
            one, other = (" in ".join(filter(None, (c.type, c.unit))) for c in (with_unit, column))
            detail = (
                f"Column {quote(lead.name)} is {one} in one table and {other} in another. "
                "Correct it, or set types."
            )
            raise Invalid("columns_differ", detail, lead.name)
    if ranged := [(c.min, c.max, c.mean or 0, n) for c, n in filled if c.min is not None]:
        lows, highs, means, counts = zip(*ranged, strict=True)
        total = sum(counts)
        mean = sum(mean * (count / total) for mean, count in zip(means, counts, strict=True))
        facts |= {"min": min(lows), "max": max(highs), "mean": mean}
    if lead.integer:
        facts["integer"] = all(column.integer for column, _ in filled)
        facts["labels"] = _padding([c for c, _ in filled]) if facts["integer"] else None
    if lead.top is not None:
        top = sum((Counter(column.top) for column, _ in filled), Counter[str]())
        distinct = max(len(top), *(column.distinct or 0 for column, _ in filled))
        facts |= {"top": dict(top.most_common(TOP_LEVELS)), "distinct": distinct}
        facts["type"] = max(filled, key=lambda pair: pair[1])[0].type
    before = 0
    for number, (column, count) in enumerate(zip(pieces, rows, strict=True), 1):
        if flaw := column.flaw:
            where = {
                "message": f"In table {number}: {flaw.message}",
                "row": before + (flaw.row or 1),
            }
            facts["flaw"] = flaw.model_copy(update=where) if before else flaw
            break
        before += count
    return lead.model_copy(update=facts)


def _padding(pieces: Sequence[Column]) -> list[Any] | None:
    """Gives the first zero padding of any piece, unless it would respell earlier numbers.

    Later pieces may lack the zeros, since JSON numbers cannot hold any.
    """
    for place, piece in enumerate(pieces):
        if piece.labels:
            width, lows = len(str(piece.labels[0])), [column.min or 0 for column in pieces]
            fits = min(lows) >= 0 and all(len(f"{low:.0f}") >= width for low in lows[:place])
            return piece.labels if fits else None
    return None
