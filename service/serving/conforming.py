"""Converts a stored dataset's columns to what reading its file for a model would give."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property, partial
from typing import Any

import polars as pl

from api_schemas.datasets import Column
from service.errors import Invalid
from service.model.predictor import Predictor, Purpose
from service.tables.reading.names import match_names
from service.tables.reading.rereading import reread
from service.tables.reading.sidecars import offset_name, stored_offsets, utc_offsets
from service.tables.reading.types.dates import POSIX_CENTURY
from service.tables.reading.types.numbers import MARKERS
from service.tables.reading.types.scalars import as_written, parse_cell, quote, sentinels
from service.tables.table import DTYPES, Part, Table

_WORDS = ("category", "text")
_READING = ("decimal", "unit", "dash_is_zero", "date_order", "century_start", "case_merged")


@dataclass(frozen=True)
class _Pair:
    """A dataset's column, and the model's column of that name."""

    stored: Column
    wanted: Column
    levels: dict[Any, int]

    @cached_property
    def same_values(self) -> bool:
        """Whether the stored values can be used as they are, if no text was kept."""
        stored, wanted = self.stored, self.wanted
        unknown = set(wanted.na_values or ()).difference(stored.na_values or ())
        return (
            DTYPES[stored.type] == DTYPES[wanted.type]
            and not (unknown if wanted.type in _WORDS else sentinels(list(unknown)))
            and stored.unit in (None, wanted.unit)
            and not stored.flaw
            and self._level_read_as_null is None
        )

    @property
    def same_reading(self) -> bool:
        stored, wanted = self.stored, self.wanted
        return self.same_values and all(getattr(stored, f) == getattr(wanted, f) for f in _READING)

    @cached_property
    def _level_read_as_null(self) -> str | None:
        """A few rows can make a word such as "NA" look missing, where training found a level."""
        words = set(self.stored.na_values or ())
        if self.stored.type not in _WORDS and None not in self.levels:
            words.update(MARKERS)
        found = [word for word in words if word in self.levels]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _levels_by_value(self) -> dict[Any, list[str]]:
        """The model's levels, by the number or date that the dataset would make of each."""
        levels = defaultdict(list)
        if self.stored.type in ("number", "date") and not self.stored.labels:
            for level in self.levels:
                with suppress(Invalid):
                    if isinstance(level, str):
                        levels[parse_cell(level, self.stored)].append(level)
        return levels

    def convert(self, values: pl.Series, start: int) -> pl.Series:
        """Converts stored values, which follow `start` others, to those that the model reads."""
        if self.same_values:
            return values
        stored, wanted = self.stored, self.wanted
        # A marker such as -999 is among the values still, and the model knows what it means.
        if (flaw := stored.flaw) and flaw.code != "marker_kept_as_number":
            raise Invalid(flaw.code, flaw.message, stored.name, flaw.row)
        if wanted.type == "number" and stored.unit not in (None, wanted.unit):
            theirs = f"are in {wanted.unit}" if wanted.unit else "have no unit"
            detail = (
                f"Column {quote(stored.name)} of the dataset is in {stored.unit}, but the model's "
                f"numbers {theirs}. Convert them, and upload the table again."
            )
            raise Invalid("not_a_number", detail, wanted.name)
        firsts = values.arg_unique()
        distinct, kind = values.gather(firsts), DTYPES[wanted.type]
        rows = (start + first + 1 for first in firsts)
        parsed = [
            parse_cell(self._spelling(value, row), wanted, row)
            for value, row in zip(distinct, rows, strict=True)
        ]
        return values.replace_strict(distinct, pl.Series(parsed, dtype=kind), return_dtype=kind)

    def _spelling(self, value: Any, row: int) -> Any:
        if value is None:
            return self._level_read_as_null
        name, levels = self.stored.name, self._levels_by_value.get(value, [])
        if len(levels) > 1:
            detail = (
                f"Column {quote(name)} of the dataset was read as a {self.stored.type}, so row "
                f"{row} may be the level {quote(levels[0])} or {quote(levels[1])}. Upload the "
                f"table again with types set to {quote(name + ':category')}."
            )
            raise Invalid("ambiguous_level", detail, self.wanted.name, row)
        value = levels[0] if levels else as_written(value, self.stored)
        return value.date() if isinstance(value, datetime) and value.time() == time() else value


def conform(predictor: Predictor, table: Table, purpose: Purpose) -> Table:
    if table.sparse:
        return table
    expected = predictor.columns_for(purpose)
    found = match_names(table.by_name, (column.name for column in expected))
    categories = [*predictor.encoding.categories, *filter(None, [predictor.target.levels])]
    levels = {category.column: category.code_of for category in categories}
    pairs = [
        _Pair(table.by_name[found[wanted.name]], wanted, levels.get(wanted.name, {}))
        for wanted in expected
        if wanted.name in found
    ]
    differing = {pair.stored.name: pair.wanted for pair in pairs if not pair.same_reading}
    again = reread(table, differing) if differing else pl.DataFrame()
    if again.is_empty() and all(p.stored.name == p.wanted.name and p.same_values for p in pairs):
        return table
    columns = [pair.wanted.model_copy(update={"missing": table.rows}) for pair in pairs]
    parts, start = [], 0
    for part in table.parts:
        load = partial(_converted, part, start, pairs, again.slice(start, part.rows))
        parts.append(Part(part.rows, load))
        start += part.rows
    return replace(table, columns=tuple(columns), parts=tuple(parts))


def _converted(part: Part, start: int, pairs: list[_Pair], again: pl.DataFrame) -> pl.DataFrame:
    frame = part.load([pair.stored.name for pair in pairs])
    done = {series.name: series for series in again.get_columns() if len(series)}
    columns = []
    for values, pair in zip(frame.get_columns(), pairs, strict=True):
        wanted, name = pair.wanted, pair.wanted.name
        columns.append(done[name] if name in done else pair.convert(values, start).alias(name))
        if wanted.type == "date" and values.dtype == pl.String:
            century = wanted.century_start or POSIX_CENTURY
            columns.append(utc_offsets(values, wanted.date_order, century).alias(offset_name(name)))
        elif wanted.type == "date" and (kept := stored_offsets(part, values.name)) is not None:
            columns.append(pl.Series(offset_name(name), kept))
    return pl.DataFrame(columns)
