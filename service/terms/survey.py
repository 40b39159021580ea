"""Statistics of the training rows, which are gathered one part of the table at a time."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from api_schemas.datasets import Column
from service.limits import Limits
from service.tables.table import Part, Table
from service.terms.choices import Choices
from service.terms.inputs import as_numbers
from solvers import Floats, Indices, Mask, on_threads, take_rows

if TYPE_CHECKING:
    from service.terms.block import TermBlock

SECONDS_A_DAY = 86_400
ValueCounts = dict[Any, int]
T = TypeVar("T")


class TrainingRows(NamedTuple):
    """These are the rows of a table that terms are learnt from."""

    table: Table
    mask: Mask
    weight: str | None = None  # names the column of row weights

    def total(self, work: Callable[[Part, Floats], Floats]) -> Floats:
        """Gives the sum over the parts of `work(part, weights)`. Other rows have the weight 0.

        The weights are divided by `weight_unit`, so that no sum of them overflows.
        """
        weighted = partial(_with_weights, work, self.weight, self.weight_unit)
        return np.asarray(sum(map_parts(self.table, weighted, self.mask)))

    @property
    def weight_unit(self) -> float:
        return float((self.weight and self.table.by_name[self.weight].max) or 1.0)

    def total_weight(self) -> float:
        return float(self.total(_sum_of_weights)) * self.weight_unit

    def means(self, names: list[str]) -> Floats:
        """Gives each number column's weighted mean over the values present, or 0 if it has none."""
        origin = np.array([self.table.by_name[name].min or 0.0 for name in names])
        sums, totals = self.total(partial(_sums, names, origin))
        return np.where(totals > 0, origin + sums / np.where(totals > 0, totals, 1), 0.0)


@dataclass(frozen=True, eq=False)
class Survey:
    """A survey holds the features that passed screening, and what term blocks need of them."""

    rows: TrainingRows
    choices: Choices
    limits: Limits
    numbers: Sequence[Column]  # with the booleans and dates
    low: Floats  # the training range of each of those
    high: Floats
    levels: dict[str, list[Any]]  # of each category, sorted
    blocks: list["TermBlock"] = field(default_factory=list)  # that have been learnt so far

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.numbers)}

    @cached_property
    def curved(self) -> dict[str, int | None]:
        """Maps each number or date that gets a spline to its count of knots, if one is given."""
        named, every = self.choices.splines, self.choices.all_splines
        return {
            column.name: named.get(column.name)
            for column, varies in zip(self.numbers, (self.low < self.high).tolist(), strict=True)
            if varies and (column.name in named or (every and column.type != "boolean"))
        }

    @cached_property
    def raised(self) -> set[str]:
        """Gives the numbers that get powers and products."""
        numbers = self.numbers if self.choices.degree > 1 else ()
        return {column.name for column in numbers if column.type == "number"} - self.curved.keys()

    @cached_property
    def straight(self) -> tuple[list[str], Indices | None]:
        """Gives the features with a term of their own, and their positions unless they are all."""
        names = [name for name in self.positions if name not in self.curved]
        return names, np.array(
            [self.positions[name] for name in names], int
        ) if self.curved else None


def masked_parts(table: Table, mask: Mask | None) -> Iterator[tuple[Part, int, Mask]]:
    """Yields each part with chosen rows, the index of its first row, and its slice of `mask`."""
    start = 0
    for part in table.parts:
        keep = np.ones(part.rows, bool) if mask is None else mask[start : start + part.rows]
        if keep.any():
            yield part, start, keep
        start += part.rows


def random_mask(count: int, most: int) -> Mask:
    """Draws the same sample on every call, so that all analyses of a model see the same rows."""
    mask = np.full(count, most >= count)
    if most < count:
        mask[np.random.default_rng(0).choice(count, most, replace=False)] = True
    return mask


def sample_of(rows: Mask, most: int) -> Mask:
    """Keeps at most so many of the chosen rows, at random."""
    sampled = rows.copy()
    sampled[rows] = random_mask(int(np.count_nonzero(rows)), most)
    return sampled


def count_values(
    table: Table, names: Sequence[str], mask: Mask, most: int
) -> Iterator[ValueCounts]:
    """Counts the rows that hold each value of each column, and stops past `most` values."""
    backlogs: list[list[pl.DataFrame]] = [[] for _ in names]
    for counted in map_parts(table, partial(_counts, list(names)), mask) if names else ():
        for backlog, counts in zip(backlogs, counted, strict=True):
            if backlog and backlog[0].height > most:
                continue
            backlog.append(counts)
            # Merging only once the backlog outgrows the total keeps the work linear.
            if sum(piece.height for piece in backlog[1:]) > backlog[0].height:
                backlog[:] = [_merged(backlog)]
    frames = map(_merged, backlogs)
    return (dict(zip(f["value"].to_list(), f["count"].to_list(), strict=True)) for f in frames)


def sorted_levels(values: Set[Any]) -> list[Any]:
    """Gives the values in order, with None last."""
    return [*sorted(values - {None}), *values & {None}]


def map_parts(table: Table, work: Callable[[Part, Mask], T], mask: Mask) -> Iterator[T]:
    """Calls `work(part, its slice of the mask)` for each part that has chosen rows."""
    calls = [partial(work, part, keep) for part, _, keep in masked_parts(table, mask)]
    return (table.mapper or on_threads)(calls)


def _counts(names: list[str], part: Part, keep: Mask) -> list[pl.DataFrame]:
    frame = part.load(names)
    frame = frame if keep.all() else frame.filter(keep)
    return [values.alias("value").value_counts() for values in frame.get_columns()]


def _merged(backlog: list[pl.DataFrame]) -> pl.DataFrame:
    return backlog[0] if len(backlog) == 1 else pl.concat(backlog).group_by("value").sum()


def ranges(table: Table, columns: Sequence[Column], mask: Mask) -> tuple[Floats, Floats]:
    """Gives the least and greatest value of each column; NaN where it has none."""
    if table.sparse or mask.all():
        return _profiled(columns)
    names = [column.name for column in columns]
    low = high = np.full(len(names), np.nan)
    for least, greatest in map_parts(table, partial(_extremes, names), mask):
        low, high = np.fmin(low, least), np.fmax(high, greatest)
    return low, high


def _profiled(columns: Sequence[Column]) -> tuple[Floats, Floats]:
    bounds = [(0, 1) if c.type == "boolean" else (c.min, c.max) for c in columns]
    units = np.array([SECONDS_A_DAY if column.type == "date" else 1 for column in columns])
    low, high = np.array(bounds, dtype=float).reshape(-1, 2).T
    return low / units, high / units


def _extremes(names: list[str], part: Part, keep: Mask) -> tuple[Floats, Floats]:
    numbers = take_rows(as_numbers(part.load_packed(names), names), np.flatnonzero(keep))
    return np.fmin.reduce(numbers, axis=0), np.fmax.reduce(numbers, axis=0)


def _with_weights(
    work: Callable[[Part, Floats], Floats], weight: str | None, unit: float, part: Part, keep: Mask
) -> Floats:
    weights = as_numbers(part.load([weight]), [weight])[:, 0] / unit if weight else 1.0
    return work(part, np.where(keep, weights, 0.0))


def _sum_of_weights(part: Part, weights: Floats) -> Floats:
    return np.asarray(weights.sum())


def _sums(names: list[str], origin: Floats, part: Part, weights: Floats) -> Floats:
    values = as_numbers(part.load_packed(names), names) - origin
    return np.array([weights @ np.nan_to_num(values), weights @ ~np.isnan(values)])
