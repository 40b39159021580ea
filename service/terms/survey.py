"""What the training rows hold, found a part at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import polars as pl

from api_schemas.datasets import Column
from service.tables.table import Part, Table
from service.terms.categorical import FEW_ROWS
from service.terms.encoding import as_numbers
from solvers import Floats, Mask, on_threads, take_rows

SECONDS_A_DAY = 86_400
Tally = dict[Any, int]
T = TypeVar("T")


def shares(table: Table, mask: Mask | None) -> Iterator[tuple[Part, int, Mask]]:
    """Each part that has chosen rows, with the place of its first row and its share of `mask`."""
    start = 0
    for part in table.parts:
        keep = np.ones(part.rows, bool) if mask is None else mask[start : start + part.rows]
        if keep.any():
            yield part, start, keep
        start += part.rows


def count_values(table: Table, names: Sequence[str], mask: Mask, most: int) -> Iterator[Tally]:
    """For each column, the rows that hold each value. Counting stops past `most` values."""
    if table.rows > FEW_ROWS:
        frames = _count_in_frames(table, names, mask, most)
        return (dict(zip(f["value"].to_list(), f["count"].to_list(), strict=True)) for f in frames)
    counters: list[Counter[Any]] = [Counter() for _ in names]
    for part, _, keep in shares(table, mask) if names else ():
        chosen = keep.tolist()
        for counter, values in zip(counters, part.load(names).get_columns(), strict=True):
            counter.update(compress(values.to_list(), chosen))
    return iter(counters)


def sorted_levels(tally: Tally) -> list[Any]:
    """With None last."""
    return [*sorted(tally.keys() - {None}), *tally.keys() & {None}]


def _count_in_frames(
    table: Table, names: Sequence[str], mask: Mask, most: int
) -> list[pl.DataFrame]:
    tallies: list[list[pl.DataFrame]] = [[] for _ in names]
    for counted in _of_each_part(table, _counts, list(names), mask) if names else ():
        for tally, counts in zip(tallies, counted, strict=True):
            if tally and tally[0].height > most:
                continue
            tally.append(counts)
            # Merging only once the backlog outgrows the total keeps the work linear.
            if sum(piece.height for piece in tally[1:]) > tally[0].height:
                tally[:] = [_merged(tally)]
    return [_merged(tally) for tally in tallies]


def _of_each_part(
    table: Table, work: Callable[..., T], names: list[str], mask: Mask
) -> Iterator[T]:
    calls = [partial(work, part, names, keep) for part, _, keep in shares(table, mask)]
    return (table.mapper or on_threads)(calls)


def _counts(part: Part, names: list[str], keep: Mask) -> list[pl.DataFrame]:
    frame = part.load(names)
    frame = frame if keep.all() else frame.filter(keep)
    return [values.alias("value").value_counts() for values in frame.get_columns()]


def _merged(tally: list[pl.DataFrame]) -> pl.DataFrame:
    return tally[0] if len(tally) == 1 else pl.concat(tally).group_by("value").sum()


def ranges(table: Table, columns: Sequence[Column], mask: Mask) -> tuple[Floats, Floats]:
    """The least and greatest value of each column; NaN where it has none."""
    if table.sparse or mask.all():
        return _profiled(columns)
    names = [column.name for column in columns]
    low = high = np.full(len(names), np.nan)
    for least, greatest in _of_each_part(table, _extremes, names, mask):
        low, high = np.fmin(low, least), np.fmax(high, greatest)
    return low, high


def _profiled(columns: Sequence[Column]) -> tuple[Floats, Floats]:
    bounds = [(0, 1) if c.type == "boolean" else (c.min, c.max) for c in columns]
    units = np.array([SECONDS_A_DAY if column.type == "date" else 1 for column in columns])
    low, high = np.array(bounds, dtype=float).reshape(-1, 2).T
    return low / units, high / units


def _extremes(part: Part, names: list[str], keep: Mask) -> tuple[Floats, Floats]:
    numbers = take_rows(as_numbers(part.load_packed(names), names), np.flatnonzero(keep))
    return np.fmin.reduce(numbers, axis=0), np.fmax.reduce(numbers, axis=0)


def means(table: Table, names: list[str], mask: Mask, weight: str | None) -> Floats:
    """Weighted, over the values present; 0 where there is none."""
    weights = np.where(mask, table.column(weight).to_numpy() if weight else 1.0, 0.0)
    weights = weights / weights.max()
    sums, totals = np.zeros(len(names)), np.zeros(len(names))
    origin = np.array([table.by_name[name].min or 0.0 for name in names])
    calls = [
        partial(_sums, part, names, origin, weights[start : start + part.rows])
        for part, start, _ in shares(table, mask)
    ]
    for own, total in (table.mapper or on_threads)(calls):
        sums, totals = sums + own, totals + total
    return np.where(totals > 0, origin + sums / np.where(totals > 0, totals, 1), 0.0)


def _sums(part: Part, names: list[str], origin: Floats, weights: Floats) -> tuple[Floats, Floats]:
    gaps = as_numbers(part.load_packed(names), names) - origin
    return weights @ np.nan_to_num(gaps), weights @ ~np.isnan(gaps)
