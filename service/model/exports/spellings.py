"""The spellings of numbers, booleans and dates that the exports read.

What a spelling means is asked of the reader that `/predict` uses, so the two cannot disagree.
An export fails loudly on any spelling that it does not read.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import log10
from typing import Any, NamedTuple

from api_schemas.datasets import Column
from service.errors import Invalid
from service.model.state import READING_FACTS
from service.tables.reading.types.dates import POSIX_CENTURY
from service.tables.reading.types.numbers import MARKERS
from service.tables.reading.types.scalars import TRUTHS, parse_cell, sentinels

DIGITS = "#"  # stands for a number's digits in a template, as in "($#)"

_MAGNITUDES = ("", "k", "K", "m", "M", "B", "bn", " thousand", " million", " billion")
_SIZES = list(product((1, 2), repeat=2))  # of a day and a month
_SHARED_FACTS = READING_FACTS - {"name", "header", "missing"}


class DateLayout(NamedTuple):
    order: str  # such as "dmy"
    sizes: tuple[int, ...]  # the digits of each field
    marks: str  # any one of them may part the fields


@dataclass(frozen=True, eq=False)
class Spelling:
    """How the cells of a column are written. Columns that are read alike share one."""

    column: Column

    @cached_property
    def missing_words(self) -> list[str]:
        return [word for word, value in self._words.items() if value is None]

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The numbers that stand for a missing value, such as −999."""
        words = self.column.na_values or []
        return sentinels(words, self.decimal) if self.column.type == "number" else []

    @cached_property
    def zeros(self) -> list[str]:
        """The dashes that stand for 0 in accounts."""
        return [word for word, value in self._words.items() if value == 0]

    @cached_property
    def truths(self) -> dict[str, float]:
        """A boolean's spellings, in lower case."""
        return {word: float(value) for word, value in TRUTHS.items()}

    @property
    def has_word_labels(self) -> bool:
        """Whether this is a boolean that the data spelled in words other than true and false."""
        labels = self.column.labels or ()
        return self.column.type == "boolean" and any(isinstance(word, str) for word in labels)

    @property
    def decimal(self) -> str:
        return self.column.decimal or "."

    @property
    def thousands(self) -> str | None:
        return "." if self.decimal == "," else self.column.thousands

    @cached_property
    def templates(self) -> dict[str, str]:
        """Each formatted way to write a number, with its plain form, as "($#K)" with "-#e3"."""
        unit = self.column.unit or ""
        if not (
            unit or self.thousands or self.column.dash_is_zero or self.column.magnitude_letters
        ):
            return {}
        forms = {}
        for magnitude, gap in product(_MAGNITUDES, ("", " ") if unit else ("",)):
            amount, before, after = DIGITS + magnitude, unit + gap, gap + unit
            templates = [f"{before}-{amount}", f"{before}({amount})"]
            for core in (amount, before + amount, amount + after):
                templates += [core, f"-{core}", f"({core})"]
            for template in templates:
                if isinstance(scale := self._read(template.replace(DIGITS, "1")), float) and scale:
                    forms[template] = f"{'-' * (scale < 0)}{DIGITS}e{round(log10(abs(scale)))}"
        return forms

    @property
    def century_start(self) -> int:
        return self.column.century_start or POSIX_CENTURY

    @property
    def date_layouts(self) -> list[DateLayout]:
        """The ways to write a date in digits alone that depend on the column's order."""
        order = self.column.date_order
        if order == "ymd":
            return [DateLayout(order, (2, 2, 2), "/-.")]
        # With no order known, only points settle one: nobody who writes them puts the month first.
        layouts = [DateLayout(order, (*sizes, 2), "/-") for sizes in _SIZES] if order else []
        if order or self.column.century_start is None:
            layouts.append(DateLayout(order or "dmy", (2, 2, 2), "."))
        marks = "/-." if order else "."
        return layouts + [DateLayout(order or "dmy", (*sizes, 4), marks) for sizes in _SIZES]

    @cached_property
    def _words(self) -> dict[str, Any]:
        unit = self.column.unit or ""
        words = {
            "",
            f"{unit}-",
            f"{unit} -".strip(),
            f"- {unit}".strip(),
            *MARKERS,
            *(self.column.na_values or ()),
        }
        return {word: self._read(word) for word in sorted(words)}

    def _read(self, text: str) -> Any:
        try:
            return parse_cell(text, self.column)
        except Invalid as refusal:
            return refusal


def spelling_of(column: Column) -> Spelling:
    return _shared(column.model_dump_json(include=_SHARED_FACTS))


@lru_cache(1024)
def _shared(facts: str) -> Spelling:
    return Spelling(Column.model_validate_json('{"name": "", ' + facts[1:]))
