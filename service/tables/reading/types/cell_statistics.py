"""These statistics say what each column's cells look like. They are gathered batch by batch."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from service.tables.reading.stacking import by_column
from service.tables.reading.types.date_statistics import DateStatistics
from service.tables.reading.types.dates import date_readings
from service.tables.reading.types.numbers import MARKERS, Number, loses_digits, parse_number
from service.tables.reading.types.scalars import BOOLEAN_WORDS

_SAMPLED_CELLS, _FEWEST, _MOST = 20_000, 8, 500
_REMEMBERED = 50
_AS_IN_ACCOUNTS = re.compile(r"\(.*\d.*\)|^\D+$")  # a loss in brackets, or a nil such as $ -


@dataclass(slots=True)
class CellStatistics:
    """Counts are estimated from a sample of each batch. Conversion then checks every cell."""

    numbers: dict[str | None, float] = field(default_factory=dict)  # by unit
    dates: float = 0
    words: float = 0
    truths: float = 0  # cells that came as booleans
    markers: set[str] = field(default_factory=set)  # exact, not sampled
    marks: set[str] = field(default_factory=set)  # decimal marks that some spelling proves
    # For each mark, a number such as 1,234 that it leaves open, with its row.
    ambiguous: dict[str, tuple[str, int]] = field(default_factory=dict)
    grouped: bool = False  # a comma may have parted thousands
    accounts: bool = False
    letters: dict[str, float] = field(default_factory=dict)  # by shape, such as "9.9M" or "9 K"
    date_stats: DateStatistics | None = None
    word_rows: dict[str, int] = field(default_factory=dict)  # some words, with a row of each
    spellings: dict[str, int] = field(default_factory=dict)  # some numbers, with their counts
    padded: str | None = None  # the longest cell such as 007; exact, not sampled
    fewest_digits: float = math.inf  # of the cells that hold nothing else; exact too
    long_integers: bool = False
    not_boolean: bool = False

    def count(self, text: str, weight: float, row: int, times: int) -> None:
        has_digit = any(map(str.isdigit, text[:30]))
        number = parse_number(text) if has_digit or len(text) < 10 else None
        if number and not (number.unit and text[4:5] == " " and date_readings(text)):  # 2023 Apr
            self._count_number(text, number, weight, row)
            if len(self.spellings) < _REMEMBERED or text in self.spellings:
                self.spellings[text] = self.spellings.get(text, 0) + times
            self.long_integers = self.long_integers or loses_digits(text)
        elif has_digit and self._count_date(text, row):
            self.dates += weight
        else:
            self.words += weight
            self.not_boolean = self.not_boolean or text.lower() not in BOOLEAN_WORDS
            if len(self.word_rows) < _REMEMBERED:
                self.word_rows.setdefault(text, row)

    def _count_number(self, text: str, number: Number, weight: float, row: int) -> None:
        self.numbers[number.unit] = self.numbers.get(number.unit, 0) + weight
        if mark := number.mark:
            self.marks.add(mark)
        elif number.ambiguous:
            self.ambiguous.setdefault("," if "," in text else ".", (text, row))
        self.grouped = self.grouped or ("," in text and mark != ",")
        if number.unit or "(" in text:
            self.accounts = self.accounts or bool(_AS_IN_ACCOUNTS.search(text))
        if number.letter:
            digits = "9.9" if "." in text or "," in text else "9"
            shape = digits + " " * (f" {number.letter}" in text) + number.letter
            self.letters[shape] = self.letters.get(shape, 0) + weight

    def _count_date(self, text: str, row: int) -> bool:
        self.date_stats = self.date_stats or DateStatistics()
        return self.date_stats.count(text, row)

    def count_typed(self, column: pl.Series) -> None:
        present = len(column) - column.null_count()
        if not present:
            return
        if column.dtype.is_numeric():
            self.numbers[None] = self.numbers.get(None, 0) + present
        elif column.dtype == pl.Boolean:
            self.truths += present
        else:
            self.dates += present


def collect_padding(texts: pl.Series, stats: Sequence[CellStatistics]) -> None:
    """Add to `stats` how the stacked, cleaned `texts` pad their whole numbers."""
    rows = len(texts) // len(stats)
    digits = by_column(texts.str.contains("^[0-9]+$"), rows)
    zero = by_column(texts.str.starts_with("0"), rows)
    lengths = texts.str.len_bytes().fill_null(0).to_numpy().reshape(-1, rows)
    for j in np.flatnonzero(digits.any(axis=1)).tolist():
        column, padded = stats[j], lengths[j] * (digits[j] & zero[j])
        column.fewest_digits = min(column.fewest_digits, int(lengths[j][digits[j]].min()))
        if padded.max() > len(column.padded or "0"):
            column.padded = texts[j * rows + int(padded.argmax())]


def collect_ambiguous(texts: pl.Series, stats: Sequence[CellStatistics], first_row: int) -> None:
    """Add to `stats` the numbers such as 1,234 that a sample of the stacked `texts` may miss."""
    rows = len(texts) // len(stats)
    for mark in ".,":
        pattern = rf"^[^\d.,]*[1-9]\d{{0,2}}[{mark}]\d{{3}}(\.?[^\d.,eE][^\d,]*)?$"
        found = by_column(texts.str.contains(pattern), rows)
        for j in np.flatnonzero(found.any(axis=1)).tolist():
            at = int(found[j].argmax())
            stats[j].ambiguous.setdefault(mark, (texts[j * rows + at], first_row + at))


def collect_statistics(
    texts: pl.Series, stats: Sequence[CellStatistics], na_values: Sequence[str], first_row: int
) -> None:
    """Add to `stats` what the stacked, cleaned `texts` show."""
    rows = len(texts) // len(stats)
    absent = texts.is_in([*MARKERS, *na_values]).fill_null(False).to_numpy()
    if len(found := np.flatnonzero(absent)):
        pairs = pl.DataFrame({"column": found // rows, "cell": texts.gather(found)}).unique()
        for column, marker in pairs.iter_rows():
            if marker not in na_values:
                stats[column].markers.add(marker)
    present = (texts.is_not_null().to_numpy() & ~absent).reshape(len(stats), rows)
    most = min(max(_SAMPLED_CELLS // len(stats), _FEWEST), _MOST)
    picks, weights = [], []
    for mask in present:
        at = np.flatnonzero(mask)
        weights.append(max(len(at) / most, 1))
        if len(at) > most:  # evenly spread, with the first and the last
            at = at[np.arange(most) * (len(at) - 1) // (most - 1)]
        picks.append(at)
    cells = texts.gather(np.concatenate([at + j * rows for j, at in enumerate(picks)])).to_list()
    end = 0
    for column, at, weight in zip(stats, picks, weights, strict=True):
        sample, end = cells[end : end + len(at)], end + len(at)
        row_of = dict(zip(sample[::-1], at[::-1].tolist(), strict=True))
        for text, times in Counter(sample).items():
            column.count(text, times * weight, first_row + row_of[text], times)
