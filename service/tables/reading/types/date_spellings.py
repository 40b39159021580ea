"""The ways in which people and programs write a date, and the fields that each one holds."""

import re
from functools import lru_cache

DateFields = dict[str, str]

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
MONTHS = {"mrz": 3, "mrt": 3} | {
    spelling: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3], name[:4], name[:5])
    if spelling != "jui"  # It begins both juin and juillet.
}
# The North American zones are those of RFC 5322. IST is left out: three countries use it.
_ZONES = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT", -4: "EDT",
    -3: "BRT", 0: "Z UT UTC GMT WET", 1: "CET MEZ BST WEST WAT", 2: "CEST MESZ EET SAST",
    3: "EEST MSK EAT", 8: "HKT SGT AWST", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT",
    11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
ZONE_HOURS = {name: hours for hours, names in _ZONES.items() for name in names.split()}

_HALF = r"(?P<half>[AP]\.?M\.?)"
_ZONE = (
    r"(?: ?(?P<zone>Z|UTC|GMT|(?-i:[A-Z]{2,4}T|[A-Z][a-z]+(?:/[A-Z][\w-]+){1,2})|MSK|MES?Z))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d|\d):?(?P<minutes>\d\d)?"
    r"(?: [A-Z]{3,4}| \([a-z ]+\)|\[[\w/+-]+\])?)?"
)
_SECONDS = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)|(?<=T\d\d)|(?= ?[AP]\.?M))"
    rf"(?:[:.]{_SECONDS})? ?{_HALF}?{_ZONE}"
)
_TIME = rf"(?:(?:T|,? +(?:at )?|[:_]){_CLOCK})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_NAME = r"(?P<month>[a-zäçéû]{3,10})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DIGITS = rf"{_RECENT_YEAR}(?P<month>\d\d)(?P<day>\d\d)"
_DAYS = (
    r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
    rf"{_WEEKDAY}(?P<first>\d\d?)(?P<gap>[-/])(?P<next>\d\d?)(?P=gap){_YEAR}",
    r"(?P<first>\d\d?)(?P<gap>\.) ?(?P<next>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<first>\d\d)(?P<gap>\.)(?P<next>\d\d)\.(?P<year>\d\d)",
    rf"{_WEEKDAY}{_DAY}\.?(?:[-/ ]| of | de )?{_NAME}(?:[-/, ]*| de ){_YEAR}",
    rf"{_WEEKDAY}{_NAME}[-/ ]+{_DAY}[-/, ]+{_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
    r"(?P<year>\d{4})(?:[年년]|\.(?= )) ?(?P<month>\d\d?)[月월.] ?(?P<day>\d\d?)[日일.]?",
    rf"{_RECENT_YEAR}[-/](?P<month>\d\d)",
    rf"(?P<month>\d\d?)/{_RECENT_YEAR}",
    rf"{_NAME}[- ](?P<year>\d{{4}})",
    # Alone, these digits are a number too, so only a column said to hold dates gets this far.
    _DIGITS,
)
_OTHERS = (
    rf"{_DIGITS}[T _-]?(?P<hour>\d\d)(?P<minute>\d\d)(?:{_SECONDS})?{_ZONE}",
    rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK} (?P<year>\d{{4}})",  # as ctime and Java print it
    rf"{_NAME}(?:[-/]| ?['\u2019])(?P<year>\d\d)",
    rf"{_NAME}(?:, |/)?{_RECENT_YEAR}",
    rf"{_RECENT_YEAR}[- ]{_NAME}",
    rf"{_RECENT_YEAR}(?:[- ]?M|年)(?P<month>\d\d?)月?",
    rf"(?P<month>\d\d)-{_RECENT_YEAR}",
    rf"{_RECENT_YEAR}[-/ ]?Q(?P<quarter>[1-4])",
    rf"Q(?P<quarter>[1-4])[-/ ]{_RECENT_YEAR}",
    rf"{_RECENT_YEAR}-?W(?P<week>\d\d)(?:-?(?P<day>[1-7]))?",
)
_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (*(day + _TIME for day in _DAYS), *_OTHERS)
]


@lru_cache(maxsize=4096)
def date_fields(text: str) -> DateFields | None:
    """The fields of a text that is spelled like a date, though no such day need exist.

    `first` and `next` are two numbers before the year, whose meaning depends on the order.
    """
    if not 6 <= len(text) <= 80:
        return None
    if not text.isascii():  # Recent locale data put a narrow space before AM and PM.
        text = " ".join(text.split())
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            return {name: value for name, value in match.groupdict().items() if value}
    return None


def unknown_zone(text: str) -> str | None:
    """The abbreviation of a date's time zone, if it stands for no one offset."""
    fields = date_fields(text) or {}
    zone = fields.get("zone", "UTC")
    return None if "sign" in fields or "/" in zone or zone.upper() in ZONE_HOURS else zone
