"""A part can keep two things beside a column's values: its text, and its UTC offsets.

Each is a further column of the part, which no table lists. A part need not have either.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from api_schemas.datasets import ReadOptions
from service.tables.reading.columns import has_short_years
from service.tables.reading.profiles import Profile
from service.tables.reading.raw import RawTable
from service.tables.reading.types.dates import utc_offset
from service.tables.reading.types.type_inference import Field, Plan
from service.tables.table import Part

_SMALL_CELLS, _SMALL_COLUMNS = 200_000, 500
_NUMERIC_OFFSET = r":\d\d(?:\.\d+)? ?([+-]\d\d):?(\d\d)$"
_ZONED = r"\d:\d\d[\d:.,]*( ?[AP]M)? ?((GMT|UTC)?[+-][0:]*[1-9]|[A-FH-Z][A-Z]{1,3}T|[A-Z][a-z]+/)"


def written_name(column: str) -> str:
    return f"{column}\twritten"  # No column's name holds a tab.


def offset_name(column: str) -> str:
    return f"{column}\toffset"


def worth_keeping(
    fields: Sequence[Field],
    plans: Sequence[Plan],
    profiles: Sequence[Profile],
    raw: RawTable,
    options: ReadOptions,
    rows: int,
) -> set[int]:
    """The positions of the columns that a model may read otherwise than the dataset did.

    A large table keeps only those whose reading was a guess. What an override settled stays so.
    """
    small = rows * len(fields) <= _SMALL_CELLS and len(fields) <= _SMALL_COLUMNS
    mark_guessed = not raw.marks and not any(field.stats.marks for field in fields)

    def is_kept(field: Field, plan: Plan, profile: Profile) -> bool:
        if plan.type == "number":
            return not options.decimal and (small or (mark_guessed and not profile.integer))
        if plan.type == "date":
            settled = options.date_order or options.century_start
            return not settled and (small or has_short_years(field))
        return small and (plan.type == "boolean" or bool(plan.na_values or plan.respellings))

    return {
        j for j, column in enumerate(zip(fields, plans, profiles, strict=True)) if is_kept(*column)
    }


def stored_offsets(part: Part, column: str) -> np.ndarray | None:
    """The minutes by which each of a date's cells is ahead of UTC, if the part keeps them."""
    try:
        return part.stored([offset_name(column)]).to_series().fill_null(0).to_numpy()
    except pl.exceptions.ColumnNotFoundError:
        return None


def names_a_zone(texts: pl.Series) -> bool:
    """Whether any cell has one of the usual ways to name a zone other than UTC."""
    return bool(texts.str.contains(_ZONED).any())


def utc_offsets(texts: pl.Series, order: str | None, century: int) -> pl.Series:
    """The minutes by which each cell's clock is ahead of UTC; null where it names no zone."""
    minutes = texts.str.extract_groups(_NUMERIC_OFFSET).struct.unnest()
    hhmm = (minutes["1"] + minutes["2"]).cast(pl.Int16, strict=False)
    offsets = hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100)
    others = texts.filter(offsets.is_null()).drop_nulls().unique()
    if others.is_empty():
        return offsets
    named = [utc_offset(text, order, century) for text in others]
    found = texts.replace_strict(others, pl.Series(named, dtype=pl.Int16), default=None)
    return offsets.fill_null(found)
