"""Cells that a parser gave as Python values, from JSON or a workbook, become a batch here."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from service.tables.reading.raw import Batch, RawTable, Request
from service.tables.reading.types.numbers import parse_number
from service.tables.reading.types.scalars import encodable, spell


def to_batch(
    columns: Iterable[Sequence[Any]], raw: RawTable, request: Request, first_row: int
) -> Batch:
    """Python values by column. A column of one kind keeps it; a mixed one is spelled as text."""
    series = []
    for position, values in enumerate(columns):
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {list, dict}:
            at = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
            raw.nested.setdefault(position, first_row + at)
            values = [None if isinstance(value, list | dict) else value for value in values]
        fractions = (value % 1 for value in values if type(value) is float)
        if float in kinds and "." not in raw.marks and any(fractions):
            raw.marks.add(".")
        if kinds <= {int, float} and not (int in kinds and _has_long_integer(values)):
            series.append(pl.Series(values, dtype=pl.Float64))
        elif kinds == {bool}:
            series.append(pl.Series(values, dtype=pl.Boolean))
        else:
            series.append(_as_text(values, kinds, request, raw.names[position]))
    return Batch(series)


def _has_long_integer(values: Sequence[Any]) -> bool:
    return any(type(value) is int and abs(value) > 2**53 for value in values)


def _as_text(values: Sequence[Any], kinds: set[type], request: Request, name: str) -> pl.Series:
    texts = values if kinds == {str} else list(map(spell, values))
    if float in kinds and request.decimal_of(name) == ",":
        texts = [
            text.replace(".", ",") if type(value) is float and text else text
            for value, text in zip(values, texts, strict=True)
        ]
    elif float in kinds and (request.options.decimal == "," or any("," in t for t in texts if t)):
        # Among decimal commas, the float 1.234 must not be taken for 1234.
        texts = [
            f"{text}0" if type(value) is float and text and _is_ambiguous(text) else text
            for value, text in zip(values, texts, strict=True)
        ]
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError:
        return pl.Series([text and encodable(text) for text in texts], dtype=pl.String)


def _is_ambiguous(text: str) -> bool:
    number = parse_number(text)
    return number is not None and number.ambiguous
