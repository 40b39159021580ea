"""Numbers as people write them. Every value is the float nearest to its digits."""

import re
import string
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import polars as pl

DASHES = frozenset(["-", "\u2013", "\u2014"])
# Words for "no value". In a column of words they may be real levels: see `type_inference`.
MARKERS = DASHES.union(
    {"NA", "na", "N/A", "n/a", "N/a", "<NA>", "#N/A", "#NA", "NaN", "nan", "NAN", "-nan", "NaT"},
    {"NULL", "null", "Null", "None", "none", "NONE", "nil", "\\N", "?", "--", "."},
    {"(null)", "<null>", "[NULL]", "0000-00-00", "0000-00-00 00:00:00"},  # databases
    {"#NULL!", "#N/A N/A", "#NV", "#N/D", "#N/B"},  # SPSS, Bloomberg, and Excel in other languages
    {"-NaN", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN", "-nan(ind)"},  # C libraries
    {"..", "...", "\u2026", ":", *(f": {flag}" for flag in "bcdenpuz")},  # statistical offices
    {f".{letter}" for letter in string.ascii_letters + "_"},  # Stata and SAS
)
PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)

_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
CURRENCY_SIGN = "[$€£¥₹₩₽]"
_CODE = "USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR"
_CURRENCY = rf"(?:US|R|A|C)?{CURRENCY_SIGN}|(?:{_CODE}) "
_MONEY = re.compile(rf"{CURRENCY_SIGN}|\b(?:{_CODE})\b")
_NIL = re.compile(rf"({_CURRENCY}) ?[-\u2014]|[-\u2014] ?({CURRENCY_SIGN})")
_BRACKETS = re.compile(r"([^\d()]*)\( ?([^()]*?) ?\)([^\d()]*)")
_SUFFIX = re.compile(rf"(?<=\d) ?([A-Za-z]+)\.?(?=$| |{CURRENCY_SIGN})")
_MAGNITUDE_WORDS = {
    word: exponent
    for exponent, words in {
        3: "thousand thousands tausend tsd",
        5: "lakh lakhs lac lacs",
        6: "million millions millionen millones milioni miljoen mill mn mln mio",
        7: "crore crores",
        9: "billion billions bn bln milliard milliards milliarde milliarden miliardi miljard mrd",
        12: "trillion trillions tn trn",
    }.items()
    for word in words.split()
}
# Beside a currency these are magnitudes in either case. Alone, m is metres and t is tonnes.
_MAGNITUDE_LETTERS = {"k": 3, "m": 6, "mm": 6, "mil": 6, "b": 9, "bil": 9, "t": 12}
_BARE_LETTERS = ("k", "K", "M", "B")
# A credit or a debit has a sign that only the accountant knows, and "mil" is 1,000 in Spanish.
_NO_UNITS = ("cr", "dr", "mil")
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
    letter: str | None = None  # a magnitude with no currency, as in 340K, which may be a code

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
def parse_number(text: str, unit: str | None = None) -> Number | None:
    """`unit` is the column's, which is no magnitude even if it is spelled like one."""
    if len(text) > 400:
        return Number(float(text), None) if PLAIN.fullmatch(text) else None
    if not text.isascii():
        # Not all of NFKC, which would turn 10² into 102.
        text = re.sub(r"(?<=\d)(?=[²³¹⁰-⁹₀-₉¼-¾])", "^", text)
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    if _INFINITY.fullmatch(text):
        infinity = float("-inf" if text[0] == "-" else "inf")
        return Number(infinity, infinity)
    if "  " in text:
        text = " ".join(text.split())
    if nil := _NIL.fullmatch(text):
        return Number(0.0, 0.0, (nil[1] or nil[2]).strip())
    if "(" in text and (brackets := _BRACKETS.fullmatch(text)):
        text = "-" + "".join(brackets.groups())
    text, exponent, letter = _without_magnitude(text, unit)
    if not (parts := _PARTS.fullmatch(text)):
        return None
    sign = parts["sign"] + parts["inner"] + parts["minus"]
    units = [found.strip() for found in parts.group("before", "symbol", "word") if found]
    if (parts["word"] or "").lower() in _NO_UNITS and units != [unit]:
        return None
    if units == ["%"]:
        exponent -= 2
    power = (parts["power"] or "").lower()
    # Fortran writes 1.5D+03; without its sign, 3D1 is more likely a code.
    if len(sign) > 1 or len(units) > 1 or re.match(r"d\d", power) or (power and exponent):
        return None
    power = power.replace("d", "e")
    point, comma = (_value(sign, parts["digits"], power, exponent, mark) for mark in ".,")
    if point is None and comma is None:
        return None
    return Number(point, comma, units[0] if units else None, letter)


def _without_magnitude(text: str, unit: str | None) -> tuple[str, int, str | None]:
    """The rest of the text, the magnitude's power of ten, and its letter if it is a bare one."""
    suffix = _SUFFIX.search(text)
    if not suffix or suffix[1] == unit:
        return text, 0, None
    word, rest = suffix[1].lower(), text[: suffix.start()] + text[suffix.end() :]
    if word in ("percent", "pct"):
        return f"{rest}%", 0, None
    if word in _MAGNITUDE_WORDS:
        return rest, _MAGNITUDE_WORDS[word], None
    if word in _MAGNITUDE_LETTERS and _MONEY.search(rest):
        return rest, _MAGNITUDE_LETTERS[word], None
    if suffix[1] in _BARE_LETTERS or suffix[0] in ("m", "b"):
        return rest, _MAGNITUDE_LETTERS[word], suffix[1]
    return text, 0, None


def _value(sign: str, digits: str, power: str, exponent: int, mark: str) -> float | None:
    if not _DIGITS[mark].fullmatch(digits) or (mark == "," and digits.count(",") > 1):
        return None
    whole, _, fraction = digits.partition(mark)
    if power and not (whole or "0").isdigit():
        return None
    power = power or f"e{exponent}"
    return float(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction}{power}")


def may_be_magnitude(unit: str | None) -> bool:
    return (unit or "").lower() in _MAGNITUDE_LETTERS


def is_money(unit: str | None) -> bool:
    return bool(unit and _MONEY.search(unit))


def number_in(text: str, decimal: str, unit: str | None, letters: bool = False) -> float | None:
    """The value of a cell in a column that has this mark and unit, and perhaps K, M and B."""
    number = parse_number(text, unit)
    if not number or number.unit not in (None, unit) or (number.letter and not letters):
        return None
    return number.value(decimal)


def parse_numbers(texts: pl.Series, decimal: str, unit: str | None, letters: bool) -> pl.Series:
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
    parsed = pl.Series(
        [number_in(text, decimal, unit, letters) for text in known], dtype=pl.Float64
    )
    return values.scatter(unusual, rest.replace_strict(known, parsed, return_dtype=pl.Float64))


def loses_digits(text: str) -> bool:
    """Whether this is a whole number that a float would give back as another."""
    if not (16 <= len(text) <= 64 and text.isascii() and text.removeprefix("-").isdigit()):
        return False
    return int(float(text)) != int(text) and len(text.strip("-0")) > 15
