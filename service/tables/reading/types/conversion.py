"""A batch's cells are converted to their columns' types here, and each failure is noted."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from service.tables.reading.profiles import Profile
from service.tables.reading.stacking import by_column, clean, stack, unstack
from service.tables.reading.types.dates import parse_dates
from service.tables.reading.types.numbers import DASHES, MARKERS, parse_numbers
from service.tables.reading.types.scalars import TRUTHS, sentinels, spell
from service.tables.reading.types.type_inference import Plan
from service.tables.table import DTYPES


def convert(
    columns: Sequence[pl.Series], plans: Sequence[Plan], profiles: Sequence[Profile], first_row: int
) -> list[pl.Series]:
    """Text columns come cleaned. Those that share a plan are converted together."""
    done = list(columns)
    groups = defaultdict(list)
    for j, (column, plan) in enumerate(zip(columns, plans, strict=True)):
        dtype, wanted = column.dtype, DTYPES[plan.type]
        if dtype == pl.String:
            groups[plan].append(j)
        elif dtype == wanted:
            continue
        elif (plan.type == "number" and dtype.is_numeric()) or column.null_count() == len(column):
            done[j] = column.cast(wanted)
        else:
            done[j] = clean(pl.Series("cell", map(spell, column), pl.String))
            groups[plan].append(j)
    for plan, members in groups.items():
        texts = stack([done[j] for j in members])
        values = _from_text(texts, plan, [profiles[j] for j in members], first_row)
        for j, column in zip(members, unstack(values, len(members)), strict=True):
            done[j] = column
    for j, plan in enumerate(plans):
        if plan.type == "number":
            done[j] = _finite(done[j], plan, profiles[j], first_row)
        profiles[j].add(done[j], plan.type)
    return done


def _from_text(
    texts: pl.Series, plan: Plan, profiles: Sequence[Profile], first_row: int
) -> pl.Series:
    if plan.dash_is_zero:
        texts = texts.replace(list(DASHES - plan.na_values), "0")
    missing = plan.na_values if plan.type == "category" else plan.na_values | MARKERS
    if missing:
        kept = pl.when(~pl.col("cell").is_in(list(missing))).then("cell")
        texts = texts.to_frame().select(kept).to_series()
    if plan.type == "category":
        return texts.replace(dict(plan.respellings)) if plan.respellings else texts
    if plan.type == "number":
        values = parse_numbers(texts, plan.decimal, plan.unit, plan.magnitude_letters)
    elif plan.type == "date":
        values = parse_dates(texts, plan.date_order, plan.century_start, plan.either_order)
    else:
        lower = texts.str.to_lowercase()
        values = lower.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
    if values.null_count() > texts.null_count():
        rows = len(texts) // len(profiles)
        failed = by_column(values.is_null() & texts.is_not_null(), rows)
        for j in np.flatnonzero(failed.any(axis=1)).tolist():
            at = np.flatnonzero(failed[j])
            profiles[j].strays.add(at + first_row)
            profiles[j].stray = profiles[j].stray or texts[j * rows + int(at[0])]
    return values


def _finite(column: pl.Series, plan: Plan, profile: Profile, first_row: int) -> pl.Series:
    """Puts null for NaN, for markers such as -999, and for infinities, which it notes."""
    markers = sentinels(plan.na_values, plan.decimal) if plan.na_values else []
    if not markers and math.isfinite(column.sum()):
        return column
    values = column.to_numpy(writable=True).copy()
    values[np.isin(values, markers)] = np.nan
    infinite = np.flatnonzero(np.isinf(values))
    profile.infinities.add(infinite + first_row)
    values[infinite] = np.nan
    return pl.Series(values, nan_to_null=True)
