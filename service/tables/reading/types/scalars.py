"""These functions parse and spell one cell at a time, by the rules that whole columns follow."""

import math
import unicodedata
from datetime import date, datetime, time, timedelta
from typing import Any

from api_schemas.datasets import Column
from service.errors import Invalid
from service.tables.reading.types.dates import POSIX_CENTURY, date_in, date_readings
from service.tables.reading.types.numbers import DASHES, MARKERS, number_in, parse_number

BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))
BOOLEAN_WORDS = {word: bool(i) for pair in BOOLEAN_PAIRS for i, word in enumerate(pair)}
TRUTHS = BOOLEAN_WORDS | {"0": False, "1": True, "0.0": False, "1.0": True}
PADDING = " \t\r\n\x00\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"


def spell(value: object) -> str | None:
    """Writes a typed cell as text: 20.0 is "20", so that a level is the same from any format."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if math.isnan(value):
            return None
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
    if isinstance(value, timedelta):
        return spell(value.total_seconds())
    return value.isoformat() if isinstance(value, date | time) else str(value)


def as_written(value: Any, column: Column) -> Any:
    """A loaded value as its table spelled it, for a boolean or a number such as 007."""
    if value is None or not column.labels:
        return value
    if column.type == "boolean":
        return column.labels[value]
    return f"{value:.0f}".zfill(len(str(column.labels[0])))


def quote(text: str) -> str:
    """Quotes a cell or a name, shortened to fit in a message."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def set_type(column: str, kind: str) -> str:
    """Words the advice to override a column's type."""
    return f"set types to {quote(f'{column}:{kind}')}"


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def sentinels(na_values: frozenset[str] | list[str], decimal: str = ".") -> list[float]:
    """The missing-value markers that are numbers, such as -200, however the cells spell them."""
    values = (number_in(text, decimal, None) for text in na_values if text)
    return [value for value in values if value is not None]


def parse_cell(
    value: object, column: Column, row: int | None = None
) -> float | str | bool | datetime | None:
    """A JSON value as a value of `column`, or None if it is missing."""
    if isinstance(value, list | dict):
        raise _refusal("nested_value", column, row, "a list or an object", "Send one plain value.")
    missing = column.na_values or []
    text = unicodedata.normalize("NFC", (spell(value) or "").strip(PADDING))
    if not text or text in missing:
        return None
    if column.type in ("category", "text"):
        return text
    if column.dash_is_zero and text in DASHES:
        return 0.0
    if text in MARKERS:
        return None
    result: float | bool | datetime | None
    if column.type == "boolean":
        result = TRUTHS.get(text.lower())
    elif column.type == "date":
        result = _date(text, column, row)
    else:
        result = value if isinstance(value, float) else _number(text, column, row)
        if result is not None and result in sentinels(missing):
            return None
        if result is not None and not math.isfinite(result):
            raise _refusal("infinite_value", column, row, quote(text), "Send a finite number.")
    if result is None:
        advice = f"It should be a {column.type}, or null if it is missing."
        raise _refusal(f"not_a_{column.type}", column, row, quote(text), advice)
    return result


def remembered_decimal(column: Column, mark: str) -> str | None:
    """The decimal mark for a number whose only `mark` has three digits after it, if it is known.

    A column that never had a comma says nothing of what one means.
    """
    return None if mark == "," and "," not in (column.decimal, column.thousands) else column.decimal


def _number(text: str, column: Column, row: int | None) -> float | None:
    number = parse_number(text, column.unit)
    decimal = number.mark if number else None
    if number and number.ambiguous:
        decimal = remembered_decimal(column, "," if "," in text else ".")
        if decimal is None and "," in text:
            advice = "The comma may mark thousands or decimals. Send a JSON number."
            raise _refusal("ambiguous_decimal", column, row, quote(text), advice)
    return number_in(text, decimal or ".", column.unit, bool(column.magnitude_letters))


def _date(text: str, column: Column, row: int | None) -> datetime | None:
    century = column.century_start or POSIX_CENTURY
    if date := date_in(text, column.date_order, century, lenient=True):
        return date
    readings = date_readings(text, century)
    if column.century_start is None:  # Such a model took no year to come first.
        readings.pop("ymd", None)
    if len(set(readings.values())) > 1:
        advice = "The order of day, month and year is not known. Write it as YYYY-MM-DD."
        raise _refusal("ambiguous_date", column, row, quote(text), advice)
    return None if column.date_order else next(iter(readings.values()), None)


def _refusal(code: str, column: Column, row: int | None, held: str, advice: str) -> Invalid:
    where = "" if row is None else f" in row {row}"
    detail = f"Column {quote(column.name)} holds {held}{where}. {advice}"
    return Invalid(code, detail, column.name, row)
