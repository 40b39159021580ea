"""Dates as people write them. A time with a zone becomes UTC; one without is left as it is."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

import polars as pl

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_TIME = (
    r"(?:(?:T|,? +(?:at )?|:)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(pattern + _TIME, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<gap>[-/])(?P<next>\d\d?)(?P=gap){_YEAR}",
        r"(?P<first>\d\d?)(?P<gap>\.) ?(?P<next>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d)(?P<gap>\.)(?P<next>\d\d)\.(?P<year>\d\d)",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME}[-/, ]*{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
        rf"{_NAME}[- ](?P<year>\d{{4}})",
        # Reached only in a column said to hold dates, since these digits are a number too.
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_ISO = r"^[1-9]\d{3}-\d\d-\d\d([T ]\d\d:\d\d:[0-5]\d(\.\d{1,6})?Z?)?$"


@lru_cache(maxsize=4096)
def parse_date(text: str, order: str | None = None) -> datetime | None:
    """`order` matters only where digits alone give the day and the month before the year."""
    if not 6 <= len(text) <= 60:
        return None
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    year, month, day = parts["year"], parts.get("month", ""), parts.get("day", "1")
    if "first" in parts:
        if order == "ymd" and len(year) == 2:
            year, month, day = parts["first"], parts["next"], year
        elif order == "mdy":
            month, day = parts["first"], parts["next"]
        elif order == "dmy" or parts["gap"] == ".":  # nobody who writes points puts the month first
            day, month = parts["first"], parts["next"]
        else:
            return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    try:
        number = int(month) if month.isdigit() else _MONTHS[month.lower()]
        return _with_time(datetime(century + int(year), number, int(day)), parts)
    except (KeyError, ValueError, OverflowError):
        return None


def _with_time(date: datetime, parts: dict[str, str]) -> datetime:
    if not parts["hour"]:
        return date
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    moment = date.replace(
        hour=hour,
        minute=int(parts["minute"]),
        second=int(parts["second"] or 0),
        microsecond=int((parts["fraction"] or "").ljust(6, "0")[:6]),
    )
    offset = timedelta(hours=int(parts["hours"] or 0), minutes=int(parts["minutes"] or 0))
    return moment + offset if parts["sign"] == "-" else moment - offset


def date_readings(text: str) -> dict[str | None, datetime]:
    """The date under each order that fits, or under None alone if the order makes no odds."""
    if date := parse_date(text):
        return {None: date}
    dmy, mdy = parse_date(text, "dmy"), parse_date(text, "mdy")
    if dmy and dmy == mdy:
        return {None: dmy}
    return {order: date for order, date in (("dmy", dmy), ("mdy", mdy)) if date}


def date_in(text: str, order: str | None) -> datetime | None:
    """The date of a cell in a column that has this order, or none that is known."""
    return parse_date(text, order) if order else date_readings(text).get(None)


def parse_dates(texts: pl.Series, order: str | None) -> pl.Series:
    """`date_in` for each text. ISO dates, which may all differ, are not parsed in Python."""
    dtype = pl.Datetime("us")
    known = texts.drop_nulls().unique()
    if known.is_empty():
        return pl.repeat(None, len(texts), dtype=dtype, eager=True)
    if len(known) > 200 and known.str.contains(_ISO).all():
        full = (
            known.str.strip_suffix("Z").str.replace("T", " ").str.replace("^.{10}$", "$0 00:00:00")
        )
        parsed = full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    else:
        parsed = pl.Series([date_in(text, order) for text in known], dtype=dtype)
    return texts.replace_strict(known, parsed, default=None, return_dtype=dtype)
