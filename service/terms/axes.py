"""The axes of a piecewise function. Each one gives every value a row in a table of coefficients.

The last row is for a value that is missing or unknown. Prediction and every export follow these
rules, so a kind of term that is built on them needs no code of its own there.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from api_schemas.terms import DatePart
from service.tables.reading.sidecars import stored_offsets
from service.tables.table import Part
from service.terms.categorical import UNSEEN, Category
from service.terms.inputs import MICROSECONDS_A_DAY, Inputs, as_numbers
from solvers import Floats, Indices

MICROSECONDS_A_MINUTE = 60_000_000
_DAYS_IN_400_YEARS = 146_097  # after which the calendar repeats

# A date's parts follow the clock that its cell wrote. With `zoned`, training saw offsets from UTC,
# and with `plain` it saw none. With `utc`, the dataset kept no offsets, so all are ignored.
Clock = Literal["zoned", "plain", "utc"]


class Location(NamedTuple):
    """A location says where some values fall on an axis."""

    rows: Indices
    distances: Floats | None = None  # from the origin of each row, on an axis of numbers


@dataclass(frozen=True, eq=False)
class Segments:
    """A number falls in one of the segments that `breaks` separate, once it is clipped."""

    column: str
    position: int  # among the numeric features
    breaks: Floats  # ascending; a number that equals one is in the segment above it
    origins: Floats  # of the segments
    low: float = -np.inf
    high: float = np.inf

    powers: ClassVar = 2  # A row has a value and a slope.

    @property
    def size(self) -> int:
        return len(self.origins) + 1

    @cached_property
    def edges(self) -> Floats:
        """Gives the breaks and then infinity, past which NaN is sorted."""
        return np.append(self.breaks, np.inf)

    @cached_property
    def row_origins(self) -> Floats:
        return np.append(self.origins, 0.0)

    def values(self, inputs: Inputs) -> Floats:
        return inputs.numbers[:, self.position]

    def load(self, part: Part) -> Floats:
        return as_numbers(part.load([self.column]), [self.column])[:, 0]

    def locate(self, values: Floats) -> Location:
        rows = self.edges.searchsorted(values, "right")
        distances = np.minimum(np.maximum(values, self.low), self.high) - self.row_origins[rows]
        distances[np.isnan(values)] = 0.0
        return Location(rows, distances)


@dataclass(frozen=True, eq=False)
class LevelAxis:
    """Some of a category's levels have a row each."""

    category: Category
    position: int  # among the categories
    codes: Indices  # of the levels that have rows

    powers: ClassVar = 1

    @property
    def column(self) -> str:
        return self.category.column

    @property
    def size(self) -> int:
        return len(self.codes) + 1

    @cached_property
    def row_of(self) -> Indices:
        """Gives the row of each code. That of `UNSEEN` comes last."""
        return _rows_of(self.codes, len(self.category.levels))

    def values(self, inputs: Inputs) -> Indices:
        return inputs.codes[:, self.position]

    def load(self, part: Part) -> Indices:
        return self.category.codes(part.load([self.column]).to_series())

    def locate(self, values: Indices) -> Location:
        return Location(self.row_of[values])


@dataclass(frozen=True, eq=False)
class DateAxis:
    """Some of the values of a date's part, such as its hours, have a row each."""

    column: str
    position: int  # among the numeric features
    part: DatePart
    codes: Indices  # the values that have rows, as `cycle_of` numbers them
    clock: Clock

    powers: ClassVar = 1

    @property
    def size(self) -> int:
        return len(self.codes) + 1

    @cached_property
    def row_of(self) -> Indices:
        """Gives the row of each value. That of `UNSEEN` comes last."""
        return _rows_of(self.codes, int(cycle_of(self.part).values.max()) + 1)

    @property
    def row_of_tick(self) -> Indices:
        """Gives the row at each tick of the part's cycle, and then that of a missing date."""
        return self.row_of[np.append(cycle_of(self.part).values, UNSEEN)].astype(np.uint8)

    def values(self, inputs: Inputs) -> Indices:
        offsets = None if inputs.utc_offsets is None else inputs.utc_offsets[:, self.position]
        return self._part_of(inputs.numbers[:, self.position], offsets)

    def load(self, part: Part) -> Indices:
        days = as_numbers(part.load([self.column]), [self.column])[:, 0]
        return self._part_of(days, stored_offsets(part, self.column))

    def locate(self, values: Indices) -> Location:
        return Location(self.row_of[values])

    def _part_of(self, days: Floats, offsets: Indices | None) -> Indices:
        missing, (tick, values) = np.isnan(days), cycle_of(self.part)
        microseconds = np.rint(np.where(missing, 0.0, days) * MICROSECONDS_A_DAY).astype(np.int64)
        if offsets is not None and self.clock != "utc":
            microseconds += offsets * np.int64(MICROSECONDS_A_MINUTE)
        return np.where(missing, UNSEEN, values[microseconds // tick % len(values)])


Axis = Segments | LevelAxis | DateAxis


class Cycle(NamedTuple):
    """A date's part is `values[ticks % len(values)]`, for the whole ticks since 1970 began."""

    tick: int  # in microseconds
    values: Indices


@cache
def cycle_of(part: DatePart) -> Cycle:
    """Minutes and hours count from 0. The other parts count from 1, and weekdays from Monday."""
    if part == "minute":
        return Cycle(MICROSECONDS_A_MINUTE, np.arange(60))
    if part == "hour":
        return Cycle(60 * MICROSECONDS_A_MINUTE, np.arange(24))
    if part == "weekday":
        return Cycle(MICROSECONDS_A_DAY, (np.arange(7) + 3) % 7 + 1)  # 1970 began on a Thursday.
    days = np.arange(_DAYS_IN_400_YEARS).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    month = months.astype(int) % 12
    values = {"day": (days - months).astype(int), "month": month, "quarter": month // 3}[part]
    return Cycle(MICROSECONDS_A_DAY, values + 1)


def _rows_of(codes: Indices, count: int) -> Indices:
    rows = np.full(count + 1, len(codes))
    rows[codes] = np.arange(len(codes))
    return rows
