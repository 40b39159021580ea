"""Warnings about columns that may not have been read as their author meant."""

import unicodedata
from collections.abc import Iterator, Sequence

from api_schemas.datasets import Column
from api_schemas.notices import Notice
from service.tables.reading.columns import has_short_years, holds_codes
from service.tables.reading.names import fold
from service.tables.reading.profiles import USUAL_MARKERS
from service.tables.reading.types.numbers import DASHES
from service.tables.reading.types.scalars import quote, set_type
from service.tables.reading.types.type_inference import Field, count_numbers

_MOST_COLUMNS = 20  # that get one kind of warning
_IF_MISSING = "If it means a missing value, list it in na_values."

Warnings = Iterator[tuple[str, str]]  # each a code and a message


def column_notices(fields: Sequence[Field], columns: Sequence[Column]) -> list[Notice]:
    notices: dict[str, list[Notice]] = {}
    kept_markers: dict[str, set[str]] = {}
    for field, column in zip(fields, columns, strict=True):
        if field.needed and not field.trained:
            for code, message in _warnings(field, column):
                notice = Notice(code=code, column=column.name, message=message)
                notices.setdefault(code, []).append(notice)
            kept = field.stats.markers.difference(column.na_values or ())
            if kept and column.type == "category":
                kept_markers[column.name] = kept
    found = [notice for group in notices.values() for notice in group[:_MOST_COLUMNS]]
    if kept_markers:
        words = " and ".join(map(quote, sorted(set().union(*kept_markers.values()))))
        first, *others = kept_markers
        more = f" and {len(others)} more" if others else ""
        message = (
            f"The value {words} was kept as a level of column {quote(first)}{more}. {_IF_MISSING}"
        )
        found.append(Notice(code="marker_kept_as_level", column=first, message=message))
    return found


def _warnings(field: Field, column: Column) -> Warnings:
    name = quote(column.name)
    if column.flaw:
        yield column.flaw.code, column.flaw.message
    if column.unit:
        done = "divided by 100" if column.unit == "%" else f"without the {quote(column.unit)}"
        yield "unit_removed", f"Column {name} was read as numbers, {done}."
    if column.dash_is_zero and field.stats.markers & DASHES:
        message = f"A lone dash in column {name} was read as 0, as in accounts. {_IF_MISSING}"
        yield "dash_read_as_zero", message
    if column.century_start and has_short_years(field):
        message = (
            f"The two-digit years of column {name} were read as {column.century_start} to "
            f"{column.century_start + 99}. If that is wrong, set century_start."
        )
        yield "two_digit_years", message
    if field.given:
        return
    if column.type == "number":
        yield from _about_numbers(field, column)
    if column.type == "category":
        yield from _about_levels(field, column)
    if column.type in ("category", "text"):
        yield from _about_numbers_among_words(field, column)


def _about_numbers_among_words(field: Field, column: Column) -> Warnings:
    seen = field.stats
    name = quote(column.name)
    advice = f"To read it as numbers, {set_type(column.name, 'number')}"
    values = sum(seen.numbers.values())
    if holds_codes(field):
        yield (
            "long_integers",
            (
                f"Column {name} was kept as text, since its numbers are too long to hold exactly. "
                f"{advice}."
            ),
        )
    elif values and 4 * values >= seen.words + seen.dates:
        words = [f"{quote(word)} in row {row}" for word, row in list(seen.word_rows.items())[:5]]
        others = f"words, such as {', '.join(words)}" if words else "dates or several units"
        if count_numbers(field) or not words:
            yield (
                "mixed_column",
                f"Column {name} mixes numbers with {others}, and was read as {column.type}. "
                f"{advice} and list the words in na_values.",
            )


def _about_numbers(field: Field, column: Column) -> Warnings:
    name = quote(column.name)
    if column.integer and (padded := field.stats.padded):
        advice = f"If they are codes, {set_type(column.name, 'category')}."
        if column.labels:
            advice += " As classes, or in `categorical`, they keep their zeros anyway."
        yield (
            "leading_zeros",
            (
                f"Column {name} has leading zeros, as in {quote(padded)}, and was read as "
                f"numbers. {advice}"
            ),
        )
    if column.min in USUAL_MARKERS and not column.flaw:
        message = f"The value {column.min:g} was kept as a number in column {name}. {_IF_MISSING}"
        yield "marker_kept_as_number", message


def _about_levels(field: Field, column: Column) -> Warnings:
    if field.respellings:
        level, usual = min(field.respellings)
        message = (
            f"In column {quote(column.name)}, {quote(level)} was read as {quote(usual)}, and any "
            "other words that differ only in letter case were merged too. To keep them apart, "
            f"{set_type(column.name, 'category')}."
        )
        yield "similar_levels", message
        return
    first: dict[str, str] = {}
    for word in field.stats.word_rows:
        plain = fold(unicodedata.normalize("NFKC", word)).rstrip(".")
        if (twin := first.setdefault(plain, word)) != word:
            both = f"{quote(twin)} and {quote(word)} are two levels of column {quote(column.name)}"
            yield "similar_levels", f"{both}. If they mean the same, spell them alike."
            return
