"""Each column's range, mean and levels are added up here, batch by batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import polars as pl

from api_schemas.datasets import ColumnType
from service.tables.reading.layout.data_rows import RowList

TOP_LEVELS = 10
USUAL_MARKERS = (-999, -999.9, -999.99, -9999, -99999, -999999)
_MOST_LEVELS, _MOST_LEVELS_IN_ALL = 200_000, 2_000_000


@dataclass(slots=True)
class Profile:
    present: int = 0
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0.0  # for booleans, the share that is true
    integer: bool = True
    low_unmarked: float = math.inf  # the least number that is none of the usual markers
    digit_dates: bool = True  # every number reads as a date, such as 20240131
    distinct: int = 0
    counted: int = 0  # the cells among which `distinct` was counted
    top: dict[str, int] = field(default_factory=dict)
    stray: str | None = None
    strays: RowList = field(default_factory=RowList)
    infinities: RowList = field(default_factory=RowList)

    def add(self, column: pl.Series, kind: ColumnType) -> None:
        count = len(column) - column.null_count()
        self.present += count
        if not count or kind == "category":
            return
        if kind != "number":
            column = column.to_physical().cast(pl.Float64)
        scale = 1e6 if kind == "date" else 1
        low, high, mean = cast(list[float], [column.min(), column.max(), column.sum()])
        mean = mean / count if math.isfinite(mean) else float((column / count).sum())
        self.low, self.high = min(self.low, low / scale), max(self.high, high / scale)
        share = count / self.present
        blend = self.mean * (1 - share) + mean / scale * share
        self.mean = min(max(blend, self.low), self.high)
        if self.integer and kind == "number":
            self.integer = low.is_integer() and high.is_integer() and _whole(column)
        if low in USUAL_MARKERS:
            values = column.to_numpy()
            low = float(np.nanmin(values[~np.isin(values, USUAL_MARKERS)], initial=np.inf))
        self.low_unmarked = min(self.low_unmarked, low)
        if self.digit_dates:
            self.digit_dates = 19000101 <= self.low <= self.high <= 20991231 and _are_dates(column)


def _whole(column: pl.Series) -> bool:
    values = column.to_numpy()
    return not (np.floor(values) < values).any()


def _are_dates(column: pl.Series) -> bool:
    digits = column.drop_nulls().unique().cast(pl.Int64).cast(pl.String)
    return not digits.str.to_date("%Y%m%d", strict=False).has_nulls()


class LevelCounter:
    """Counts the levels of all text columns together, and gives up on those with too many."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles = profiles
        self.counts: list[pl.DataFrame] = []
        self.given_up: set[int] = set()

    def add(self, cells: pl.Series, positions: list[int]) -> None:
        """`cells` are the columns at `positions`, stacked."""
        owner = np.repeat(np.array(positions, np.uint32), len(cells) // len(positions))
        frame = pl.DataFrame({"column": owner, "cell": cells}).lazy().drop_nulls()
        if self.given_up:
            frame = frame.filter(~pl.col("column").is_in(list(self.given_up)))
        self.counts.append(
            frame.group_by("column", "cell").agg(count=pl.len().cast(pl.Int64)).collect()
        )
        # Merging only when the new counts outweigh the old keeps the total work linear.
        if len(self.counts) > 1 and sum(map(len, self.counts[1:])) > len(self.counts[0]) // 2:
            self.settle()
            most = min(_MOST_LEVELS, _MOST_LEVELS_IN_ALL // len(positions))
            self.given_up |= {j for j in positions if self.profiles[j].distinct > most}
            rest = self.counts[0].filter(~pl.col("column").is_in(list(self.given_up)))
            self.counts = [rest.with_columns(pl.col("cell") + "")]  # lets go of the batches' text

    def case_twins(self) -> dict[int, list[list[str]]]:
        """By column, the groups of levels that differ by letter case alone, commonest first."""
        twins: dict[int, list[list[str]]] = {}
        for counts in self.counts:
            folded = counts.with_columns(folded=pl.col("cell").str.to_lowercase())
            if folded["folded"].n_unique() == folded["cell"].n_unique():
                continue
            ranked = folded.sort("count", "cell", descending=[True, False])
            groups = ranked.group_by("column", "folded", maintain_order=True).agg("cell")
            for position, _, levels in groups.filter(pl.col("cell").list.len() > 1).iter_rows():
                twins.setdefault(position, []).append(levels)
        return twins

    def settle(self) -> None:
        """Write the counts so far into the profiles."""
        if not self.counts:
            return
        if len(self.counts) > 1:
            self.counts = [pl.concat(self.counts).group_by("column", "cell").sum()]
        ranked = self.counts[0].lazy().sort("count", "cell", descending=[True, False])
        summary = ranked.group_by("column").agg(
            pl.len(), pl.col("count").sum().alias("sum"), pl.col("cell", "count").head(TOP_LEVELS)
        )
        for position, distinct, counted, levels, counts in summary.collect().iter_rows():
            profile = self.profiles[position]
            profile.distinct, profile.counted = distinct, counted
            profile.top = dict(zip(levels, counts, strict=True))
