"""Numbers as people write them. Every value is the float nearest to its digits."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import polars as pl

# Words for "no value". In a column of words they may be real levels: see `plans`.
MARKERS = frozenset(
    {"NA", "na", "N/A", "n/a", "N/a", "<NA>", "#N/A", "#NA", "NaN", "nan", "NAN", "-nan", "NaT"}
    | {"NULL", "null", "Null", "None", "none", "NONE", "nil", "\\N"}
    | {"?", "-", "--", ".", "\u2013", "\u2014"}
)
PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)

_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_CURRENCY = r"(?:US|R|A|C)?[$€£¥₹₩₽]|(?:USD|EUR|GBP|CHF) "
UNITS = r"%|[$€£¥₹₩₽]|°[CF]?|[kmµμ]?g|[kcm]m[23]?|m[23]|ft2?|sqft|lbs?|ml|ms|kWh?|mph|[kMG]Hz"
_PARTS = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<before>{_CURRENCY})? ?(?P<inner>[+-]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.]?)(?P<power>[eEdD][+-]?[0-9]+)?(?P<minus>-?)"
    rf"(?: ?(?P<symbol>{UNITS})| (?P<word>[^\W\d][\w/]{{0,7}}))?"
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{group}' ])\d{{3}}(\2\d{{3}})*|[1-9]\d?(,\d\d)+,\d{{3}})"
        rf"([{mark}]\d*)?"
    )
    for mark, group in (".,", ",.")
}
_LOOKALIKES = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})


class Number(NamedTuple):
    """What a text is worth under each decimal mark; None where that mark does not fit."""

    point: float | None
    comma: float | None
    unit: str | None = None

    @property
    def mark(self) -> str | None:
        """The decimal mark that this spelling proves, if any."""
        return "." if self.comma is None else "," if self.point is None else None

    @property
    def ambiguous(self) -> bool:
        return self.mark is None and self.point != self.comma

    def value(self, decimal: str) -> float | None:
        # Among decimal commas 1.5 can mean one thing only, but among points 1,23 may be a slip.
        return self.comma if decimal == "," and self.comma is not None else self.point


@lru_cache(maxsize=4096)
def parse_number(text: str) -> Number | None:
    if len(text) > 400:
        return Number(float(text), None) if PLAIN.fullmatch(text) else None
    if not text.isascii():
        # Not all of NFKC, which would turn 10² into 102.
        text = re.sub(r"(?<=\d)(?=[²³¹⁰-⁹₀-₉¼-¾])", "^", text)
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    if _INFINITY.fullmatch(text):
        infinity = float("-inf" if text[0] == "-" else "inf")
        return Number(infinity, infinity)
    if text[:1] == "(" and text[-1] == ")":
        text = "-" + text[1:-1]
    if not (parts := _PARTS.fullmatch(text)):
        return None
    sign = parts["sign"] + parts["inner"] + parts["minus"]
    units = [unit.strip() for unit in parts.group("before", "symbol", "word") if unit]
    power = (parts["power"] or "").lower()
    # Fortran writes 1.5D+03; without its sign, 3D1 is more likely a code.
    if len(sign) > 1 or len(units) > 1 or re.match(r"d\d", power) or (power and units == ["%"]):
        return None
    power = "e-2" if units == ["%"] else power.replace("d", "e")
    point, comma = (_value(sign, parts["digits"], power, mark) for mark in ".,")
    if point is None and comma is None:
        return None
    return Number(point, comma, units[0] if units else None)


def _value(sign: str, digits: str, power: str, mark: str) -> float | None:
    if not _DIGITS[mark].fullmatch(digits) or (mark == "," and digits.count(",") > 1):
        return None
    whole, _, fraction = digits.partition(mark)
    if power and power != "e-2" and not (whole or "0").isdigit():
        return None
    return float(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction}{power}")


def number_in(text: str, decimal: str, unit: str | None) -> float | None:
    """The value of a cell in a column that has this decimal mark and this unit."""
    number = parse_number(text)
    return number.value(decimal) if number and number.unit in (None, unit) else None


def parse_numbers(texts: pl.Series, decimal: str, unit: str | None) -> pl.Series:
    """`number_in` for each text. Only unusual spellings are parsed in Python."""
    if decimal == ",":
        plain = texts.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    else:
        plain = texts
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() == texts.null_count():
        return values
    unusual = (values.is_null() & texts.is_not_null()).arg_true()
    rest = texts.gather(unusual)
    known = rest.unique()
    parsed = pl.Series([number_in(text, decimal, unit) for text in known], dtype=pl.Float64)
    return values.scatter(unusual, rest.replace_strict(known, parsed, return_dtype=pl.Float64))


def loses_digits(text: str) -> bool:
    """Whether this is a whole number that a float would give back as another."""
    if not (16 <= len(text) <= 64 and text.isascii() and text.removeprefix("-").isdigit()):
        return False
    return int(float(text)) != int(text) and len(text.strip("-0")) > 15
