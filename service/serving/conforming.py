"""A stored dataset was read on its own. This makes it look as if it was read for a model."""

from dataclasses import replace
from datetime import datetime, time
from functools import partial
from typing import Any

import polars as pl

from api_schemas.datasets import Column
from service.serving.predictor import Predictor, Purpose
from service.tables.reading.names import match_names
from service.tables.reading.numbers import MARKERS
from service.tables.reading.scalars import as_written, parse_cell, sentinels
from service.tables.table import DTYPES, Part, Table

# The dataset's column, the model's, and what the dataset's nulls stand for.
Pair = tuple[Column, Column, str | None]


def conform(predictor: Predictor, table: Table, purpose: Purpose) -> Table:
    if table.sparse:
        return table
    expected = predictor.columns_for(purpose)
    found = match_names(table.by_name, (column.name for column in expected))
    categories = [*predictor.encoding.factors, *filter(None, [predictor.target.levels])]
    levels = {category.column: category.code_of for category in categories}
    pairs: list[Pair] = []
    for wanted in expected:
        if wanted.name in found:
            own = table.by_name[found[wanted.name]]
            pairs.append((own, wanted, _level_read_as_null(own, levels.get(wanted.name, {}))))
    if all(own.name == wanted.name and _agree(own, wanted, null) for own, wanted, null in pairs):
        return table
    columns = [
        wanted.model_copy(update={"flaw": own.flaw, "missing": table.rows})
        for own, wanted, _ in pairs
    ]
    parts, start = [], 0
    for part in table.parts:
        parts.append(Part(part.rows, partial(_converted, part, start, pairs)))  # type: ignore[arg-type]
        start += part.rows
    return replace(table, columns=tuple(columns), parts=tuple(parts))


def _level_read_as_null(own: Column, levels: dict[Any, int]) -> str | None:
    """A few rows can make a word such as "NA" look missing, where training found a level."""
    words = set(own.na_values or ())
    if own.type not in ("category", "text") and None not in levels:
        words.update(MARKERS)
    found = [word for word in words if word in levels]
    return found[0] if len(found) == 1 else None


def _agree(own: Column, wanted: Column, null: str | None) -> bool:
    unknown = set(wanted.na_values or ()).difference(own.na_values or ())
    blanks = unknown if wanted.type in ("category", "text") else sentinels(list(unknown))
    return DTYPES[own.type] == DTYPES[wanted.type] and not blanks and null is None


def _converted(part: Part, start: int, pairs: list[Pair]) -> pl.DataFrame:
    frame = part.load([own.name for own, _, _ in pairs])
    return pl.DataFrame(
        [
            (values if _agree(*pair) else _reread(values, start, *pair)).alias(pair[1].name)
            for values, pair in zip(frame.get_columns(), pairs, strict=True)
        ]
    )


def _reread(
    values: pl.Series, start: int, own: Column, wanted: Column, null: str | None
) -> pl.Series:
    firsts = values.arg_unique()
    distinct, parsed = values.gather(firsts), []
    for first, value in zip(firsts, distinct, strict=True):
        cell = null if value is None else _as_spelled(value, own)
        parsed.append(parse_cell(cell, wanted, start + first + 1))
    kind = DTYPES[wanted.type]
    return values.replace_strict(distinct, pl.Series(parsed, dtype=kind), return_dtype=kind)


def _as_spelled(value: Any, column: Column) -> Any:
    value = as_written(value, column)
    return value.date() if isinstance(value, datetime) and value.time() == time() else value
