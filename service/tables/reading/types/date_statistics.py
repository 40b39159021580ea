"""These statistics say what a column's dates show of their order and their century."""

from dataclasses import dataclass, field
from itertools import combinations

from api_schemas.datasets import DateOrder
from service.tables.reading.types.date_spellings import date_fields, unknown_zone
from service.tables.reading.types.dates import (
    POSIX_CENTURY,
    date_readings,
    shortest_century,
    utc_offset,
)

ORDERS: frozenset[DateOrder] = frozenset(["dmy", "mdy", "ymd"])


@dataclass(slots=True)
class DateStatistics:
    fitting: frozenset[DateOrder] = ORDERS  # the orders that every date fits
    # For two orders, a date that they read differently, with its row.
    disputes: dict[frozenset[str | None], tuple[str, int]] = field(default_factory=dict)
    firsts: set[int] = field(default_factory=set)  # of the dates that end in two digits
    lasts: set[int] = field(default_factory=set)
    full_years: set[int] = field(default_factory=set)
    has_days: bool = False
    has_offsets: bool = False  # some date is in a zone other than UTC

    def count(self, text: str, row: int) -> bool:
        """Take note of a cell, and say whether it is a date."""
        readings, fields = date_readings(text), date_fields(text)
        if not fields or not (readings or unknown_zone(text)):
            return False
        if readings and None not in readings:
            self.fitting = self.fitting.intersection(readings)
            for one, other in combinations(readings, 2):
                if readings[one] != readings[other]:
                    self.disputes.setdefault(frozenset([one, other]), (text, row))
        self.has_days = self.has_days or "day" in fields or "first" in fields
        if not self.has_offsets and ("sign" in fields or "zone" in fields):
            self.has_offsets = bool(utc_offset(text, None, POSIX_CENTURY))
        year = fields["year"]
        (self.lasts if len(year) == 2 else self.full_years).add(int(year))
        if len(year) == 2 and "first" in fields:
            self.firsts.add(int(fields["first"]))
        return True

    @property
    def orders(self) -> frozenset[DateOrder]:
        """The orders that remain open."""
        days_first = _fill_a_month(self.firsts) and len(self.firsts) >= 2 * len(self.lasts)
        return self.fitting - {"ymd"} if days_first else self.fitting

    @property
    def lacks_years(self) -> bool:
        """Whether cells such as Jan-23 are days of a month, and not months of a year."""
        return not self.has_days and not self.full_years and _fill_a_month(self.lasts)

    def dispute(self, orders: frozenset[DateOrder]) -> tuple[str, int] | None:
        """A date that two of these orders read differently, with its row."""
        return next((cell for pair, cell in self.disputes.items() if pair <= orders), None)

    def century(self, order: DateOrder | None) -> int:
        return shortest_century(self.firsts if order == "ymd" else self.lasts, self.full_years)


def _fill_a_month(numbers: set[int]) -> bool:
    """Says whether these values span the days of a month, which this century's years do not yet."""
    return len(numbers) >= 8 and min(numbers) >= 1 and 28 <= max(numbers) <= 31
