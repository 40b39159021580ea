"""Dates as people write them. A time with a zone becomes UTC; one without is left as it is."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import polars as pl

from service.tables.reading.types.date_spellings import MONTHS, ZONE_HOURS, DateFields, date_fields

POSIX_CENTURY = 1969
_ISO = r"^[1-9]\d{3}-\d\d-\d\d([T ]\d\d:\d\d:[0-5]\d(\.\d{1,6})?Z?)?$"


@lru_cache(maxsize=4096)
def parse_date(
    text: str, order: str | None = None, century: int = POSIX_CENTURY
) -> datetime | None:
    """`order` matters only where digits alone give the day and the month before the year."""
    if (fields := date_fields(text)) is None:
        return None
    try:
        clock = _day(fields, order, century) + _time(fields)
        return clock - _offset(fields, clock)
    except (KeyError, ValueError, OverflowError, OSError):
        return None


def _day(fields: DateFields, order: str | None, century: int) -> datetime:
    year, month, day = fields["year"], fields.get("month", ""), fields.get("day", "1")
    if "first" in fields:
        first, second = fields["first"], fields["next"]
        if order == "ymd" and len(year) == len(first) == 2:
            year, month, day = first, second, year
        elif order == "mdy":
            month, day = first, second
        elif order == "dmy" or (fields["gap"] == "." and len(year) == 4):
            day, month = first, second
    number = int(year) if len(year) == 4 else in_century(int(year), century)
    if "week" in fields:
        return datetime.fromisocalendar(number, int(fields["week"]), int(day))
    if "quarter" in fields:
        return datetime(number, 3 * int(fields["quarter"]) - 2, 1)
    return datetime(number, int(month) if month.isdigit() else MONTHS[month.lower()], int(day))


def _time(fields: DateFields) -> timedelta:
    if "hour" not in fields:
        return timedelta()
    hour, minute, second = (int(fields.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in fields and hour <= 12:
        hour = hour % 12 + (12 if fields["half"][0] in "pP" else 0)
    if minute > 59 or second > 59 or (hour, minute, second) > (24, 0, 0):
        raise ValueError("not a time of day")
    microseconds = int(fields.get("fraction", "").ljust(6, "0")[:6])
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=microseconds)


def _offset(fields: DateFields, clock: datetime) -> timedelta:
    if "sign" in fields:
        offset = timedelta(hours=int(fields["hours"]), minutes=int(fields.get("minutes", 0)))
        return -offset if fields["sign"] == "-" else offset
    zone = fields.get("zone", "UTC")
    if "/" in zone:
        return ZoneInfo(zone).utcoffset(clock) or timedelta()
    return timedelta(hours=ZONE_HOURS[zone.upper()])


def utc_offset(text: str, order: str | None, century: int) -> int | None:
    """The minutes by which a date's clock is ahead of UTC, if it names a zone."""
    fields = date_fields(text) or {}
    if "sign" in fields or "zone" in fields:
        for tried in (order, "dmy", "mdy"):
            if moment := parse_date(text, tried, century):
                clock = _day(fields, tried, century) + _time(fields)
                return (clock - moment) // timedelta(minutes=1)
    return None


def year_of(seconds: float) -> int:
    """The year of a moment that is given in seconds since 1970."""
    return (datetime(1970, 1, 1) + timedelta(days=seconds // 86_400)).year


def in_century(year: int, century: int) -> int:
    """The year that ends in the same two digits, of the hundred from `century` on."""
    return century + (year - century) % 100


def shortest_century(short_years: Collection[int], full_years: Collection[int] = ()) -> int:
    """The first year of the hundred that brings the years closest together; 1969 if that does."""

    def span(century: int) -> int:
        years = [*ends, *(in_century(year, century) for year in short_years)]
        return max(years) - min(years)

    if not short_years:
        return POSIX_CENTURY
    ends = [min(full_years), max(full_years)] if full_years else []
    spans = {century: span(century) for century in range(1870, 2001)}
    least = min(spans.values())
    if spans[POSIX_CENTURY] == least:
        return POSIX_CENTURY
    best = [century for century in spans if spans[century] == least]
    # The past is likelier than the future, and the middle leaves later rows room at both ends.
    past = [century for century in best if century < POSIX_CENTURY] or best
    return past[len(past) // 2]


def date_readings(text: str, century: int = POSIX_CENTURY) -> dict[str | None, datetime]:
    """Gives the date under each order that fits, or under None alone if all orders agree."""
    if date := parse_date(text, None, century):
        return {None: date}
    if "first" not in (fields := date_fields(text) or {}):
        return {}
    # Nobody who writes points puts the month first.
    orders = ("dmy", "ymd") if fields["gap"] == "." else ("dmy", "mdy", "ymd")
    readings: dict[str | None, datetime] = {
        order: date for order in orders if (date := parse_date(text, order, century))
    }
    if readings.keys() == {"ymd"} and 1 <= int(fields["first"]) <= 31:
        return {}  # 31/02/24 is more likely a slip than a day of 2031.
    if len(readings) > 1 and len(dates := set(readings.values())) == 1:
        return {None: dates.pop()}
    return readings


def date_in(text: str, order: str | None, century: int, lenient: bool = False) -> datetime | None:
    """The date of a cell in a column that has this order, or none that is known.

    With `lenient`, a cell that cannot have that order is read in the one that it can have.
    """
    if order and ((date := parse_date(text, order, century)) or not lenient):
        return date
    readings = date_readings(text, century)
    if lenient and order:
        readings.pop("ymd", None)
    if lenient and len(dates := set(readings.values())) == 1:
        return dates.pop()
    return readings.get(None)


def parse_dates(
    texts: pl.Series, order: str | None, century: int, lenient: bool = False
) -> pl.Series:
    """`date_in` for each text. ISO dates, which may all differ, are not parsed in Python."""
    dtype = pl.Datetime("us")
    known = texts.drop_nulls().unique()
    if known.is_empty():
        return pl.repeat(None, len(texts), dtype=dtype, eager=True)
    parsed = None
    if len(known) > 200 and known.str.contains(_ISO).all():
        full = (
            known.str.strip_suffix("Z").str.replace("T", " ").str.replace("^.{10}$", "$0 00:00:00")
        )
        parsed = full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    if parsed is None or parsed.has_nulls():  # polars has no 24:00
        parsed = pl.Series([date_in(text, order, century, lenient) for text in known], dtype=dtype)
    return texts.replace_strict(known, parsed, default=None, return_dtype=dtype)
