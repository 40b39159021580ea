"""The parts of a date that recur, such as its month or its hour, as indicator terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from api_schemas.terms import DatePart
from service.tables.reading.sidecars import stored_offsets
from service.tables.table import Part
from service.terms.axes import Clock, DateAxis, cycle_of
from service.terms.basis import Basis, indicator_rows, totals_by_row
from service.terms.block import TermBlock
from service.terms.categorical import reference_among
from service.terms.choices import part_name
from service.terms.survey import Survey, TrainingRows, map_parts
from service.terms.tensor_product import TensorProduct
from solvers import Indices, Mask

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# A part recurs once the dates span one and a half of its periods, which are given in days.
_PERIODS: dict[DatePart, float] = {"month": 365, "weekday": 7, "hour": 1}
_RECURS = 1.5
_MONTH_ENDS = 4  # Monthly dates fall on no more days of the month than this.


@dataclass(frozen=True, eq=False)
class PartIndicators(Basis):
    """Each term is 1 where a date's part has one value."""

    column: str
    position: int  # among the numeric features
    part: DatePart
    values: Indices  # as `cycle_of` numbers them
    clock: Clock
    has_reference: bool = False  # the first value has no term

    @cached_property
    def axis(self) -> DateAxis:
        return DateAxis(self.column, self.position, self.part, self.values, self.clock)

    @property
    def name(self) -> str:
        return part_name(self.column, self.part)

    def labels(self, columns: Mapping[str, Column]) -> list[str]:
        """Gives the label of each value, the reference included."""
        values = self.values.tolist()
        return [_WEEKDAYS[n - 1] if self.part == "weekday" else str(n) for n in values]

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return [f"{self.name}={label}" for label in self.labels(columns)[self.has_reference :]]

    def known_rows(self) -> sp.csr_array:
        return indicator_rows(len(self.values), self.has_reference)

    def extended(self, rows: TrainingRows, share: float) -> Self | None:
        gains_offsets = self.clock == "plain" and clock_of(rows, self.column) == "zoned"
        return None if gains_offsets else super().extended(rows, share)


class DateParts(TensorProduct):
    """This block is one part of one date. The date keeps its own term, which is the trend."""

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        choices, rows, blocks = survey.choices, survey.rows, list[TermBlock]()
        for column in (column.name for column in survey.numbers if column.type == "date"):
            named = choices.date_parts.get(column, ())
            if not (named or choices.recurring_parts):
                continue
            seen = partial(
                seen_values, rows, column, survey.positions[column], clock_of(rows, column)
            )
            bases = {part: seen(part) for part in named}
            for part in _recurring(survey, column) if choices.recurring_parts else ():
                monthly = part == "weekday" and len(seen("day").values) <= _MONTH_ENDS
                if part not in bases and not monthly and len((basis := seen(part)).values) > 1:
                    bases[part] = basis
            for basis in bases.values():
                # With no intercept, the first set of indicators stands in for it.
                reference = choices.drop_references and bool(
                    choices.intercept or survey.levels or blocks
                )
                first = reference_among(basis.labels({}), basis.name, choices)
                values = np.append(basis.values[first], np.delete(basis.values, first))
                ordered = replace(basis, values=values, has_reference=reference and len(values) > 1)
                blocks.append(cls([ordered.with_fills_from(rows)]))
        return blocks

    def references(self, columns: Mapping[str, Column]) -> dict[str, str]:
        bases = (each for each in self.bases if isinstance(each, PartIndicators))
        return {each.name: each.labels(columns)[0] for each in bases if each.has_reference}


def clock_of(rows: TrainingRows, column: str) -> Clock:
    # A dataset that does not record the century is also too old to have kept any offsets.
    if rows.table.by_name[column].century_start is None:
        return "utc"
    zoned = map_parts(rows.table, partial(_has_offsets, column), rows.mask)
    return "zoned" if any(list(zoned)) else "plain"


def seen_values(
    rows: TrainingRows, column: str, position: int, clock: Clock, part: DatePart
) -> PartIndicators:
    """Gives the indicators of the values that this part has in these rows."""
    every = PartIndicators(column, position, part, np.unique(cycle_of(part).values), clock)
    return replace(every, values=every.values[totals_by_row(every.axis, rows)[:-1, 0] > 0])


def _recurring(survey: Survey, column: str) -> list[DatePart]:
    position = survey.positions[column]
    span = survey.high[position] - survey.low[position]
    return [part for part, period in _PERIODS.items() if span >= _RECURS * period]


def _has_offsets(column: str, part: Part, keep: Mask) -> bool:
    offsets = stored_offsets(part, column)
    return offsets is not None and bool(offsets[keep].any())
