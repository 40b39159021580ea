"""SQL that reads a date as days since 1970 in UTC, whatever the session's zone and date style."""

from api_schemas.exports import Dialect
from api_schemas.terms import DatePart
from service.model.exports.spellings import Spelling
from service.model.exports.sql_syntax import case, double, let, literal
from service.terms.axes import Clock

# JSON spells a typed date in ISO 8601 under any DateStyle.
DATE_TEXT = {"postgresql": "TO_JSONB({}) #>> '{{}}'", "sqlite": "CAST({} AS TEXT)"}

_ZONE = "(Z|UTC|[+-][0-9]{2}(:?[0-9]{2}){0,2})"
_ISO = (
    "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
    f"([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)? ?{_ZONE}?)?$"
)


def days(text: str, spelling: Spelling, dialect: Dialect) -> str:
    """The expression is NULL where the text is no date that it reads."""
    iso = _year_first(text, spelling)
    microseconds = _in_postgresql(iso) if dialect == "postgresql" else _in_sqlite(iso)
    return f"{double(microseconds)} / 86400000000"


def clock_seconds(cell: str, spelling: Spelling, dialect: Dialect, clock: Clock) -> str:
    """The whole seconds since 1970 on the cell's own clock, or NULL where that cannot be seen."""
    iso = _year_first(f"TRIM({DATE_TEXT[dialect].format(cell)})", spelling)
    if dialect == "sqlite":
        microseconds = _in_sqlite(iso, keep_offset=clock == "utc")
        return f"FLOOR({double(microseconds)} / 1000000)"
    # This type forgets the offset that it was given, and shows that of the session instead.
    forgets = f"CAST(PG_TYPEOF({cell}) AS TEXT) = 'timestamp with time zone'"
    in_utc, as_written = _in_postgresql(iso), _in_postgresql(iso, keep_offset=False)
    microseconds = {
        "zoned": case((f"NOT {forgets}", as_written)),
        "plain": case((forgets, in_utc), otherwise=as_written),
        "utc": in_utc,
    }[clock]
    return f"FLOOR({double(microseconds)} / 1000000)"


def date_part(seconds: str, part: DatePart, dialect: Dialect) -> str:
    """The part's value, numbered as `cycle_of` does."""
    if dialect == "postgresql":
        field = "ISODOW" if part == "weekday" else part.upper()
        return f"EXTRACT({field} FROM TO_TIMESTAMP({seconds}) AT TIME ZONE 'UTC')"
    letter = {"day": "d", "weekday": "w", "hour": "H", "minute": "M"}.get(part, "m")
    value = f"CAST(STRFTIME('%{letter}', CAST({seconds} AS INTEGER), 'unixepoch') AS INTEGER)"
    return {"weekday": f"({value} + 6) % 7 + 1", "quarter": f"({value} + 2) / 3"}.get(part, value)


def _year_first(text: str, spelling: Spelling) -> str:
    """Rewrites a date that is all digits, such as 31/1/24, in ISO 8601."""
    branches = []
    for order, sizes, marks in spelling.date_layouts:
        fields, start = {}, 1
        for field, size in zip(order, sizes, strict=True):
            fields[field] = "'0' || " * (size == 1) + f"SUBSTR({text}, {start}, {size})"
            start += size + 1
        year = fields["y"]
        if sizes[order.index("y")] == 2:
            century, first = divmod(spelling.century_start, 100)
            pivot = f"{year} >= '{first:02}' THEN '{century:02}' ELSE '{century + 1:02}'"
            year = f"CASE WHEN {pivot} END || {year}"
        shapes = (mark.join("_" * size for size in sizes) for mark in marks)
        test = " OR ".join(f"{text} || ' ' LIKE '{shape} %'" for shape in shapes)
        day = f"{year} || '-' || {fields['m']} || '-' || {fields['d']}"
        branches.append((test, f"{day} || SUBSTR({text}, {start - 1})"))
    return case((f"{text} LIKE '____-__-__%'", text), *branches)


def _in_postgresql(iso: str, keep_offset: bool = True) -> str:
    # A cast would round the digits past the microsecond, which `/predict` drops.
    cut = "REGEXP_REPLACE(c.iso, '(?<=[.][0-9]{6})[0-9]+', '')"
    zoned = (f"c.iso ~ {literal(f':.*{_ZONE}$')}", f"CAST({cut} AS TIMESTAMPTZ)")
    moment = case(
        (f"c.iso !~ {literal(_ISO)}", "NULL"),
        *[zoned] * keep_offset,  # A cast to TIMESTAMP ignores an offset.
        otherwise=f"CAST({cut} AS TIMESTAMP) AT TIME ZONE 'UTC'",
    )
    return let(f"EXTRACT(EPOCH FROM {moment}) * 1000000", {"iso": iso})


def _in_sqlite(iso: str, keep_offset: bool = True) -> str:
    """SQLite keeps only milliseconds, lets 31 February pass, and knows one form of offset."""
    written = "TRIM(SUBSTR(c.iso, 12, LENGTH(c.iso) - 11 - LENGTH(c.zone)))"
    clock = f"CASE SUBSTR(c.iso, 13, 1) WHEN ':' THEN '0' ELSE '' END || {written}"
    offset = case(
        ("c.zone IN ('', 'Z', 'UTC')", "''"),
        ("c.zone GLOB '[+-]??'", "c.zone || ':00'"),
        ("c.zone GLOB '[+-]????'", "SUBSTR(c.zone, 1, 3) || ':' || SUBSTR(c.zone, 4)"),
        ("c.zone GLOB '[+-]??:??'", "c.zone"),
    )
    if not keep_offset:
        offset = f"SUBSTR({offset}, 1, 0)"  # It is still NULL for a zone that cannot be read.
    valid = (
        "DATE(c.day, '+0 days') = c.day AND SUBSTR(c.iso, 11, 1) IN ('', 'T', ' ')"
        " AND c.clock < '24' AND RTRIM(SUBSTR(c.clock, 9), '0123456789') IN ('', '.')"
        " AND SUBSTR(c.clock, 9, 1) IN ('', '.')"
    )
    seconds = f"STRFTIME('%s', c.day || ' ' || SUBSTR(c.clock, 1, 8) || {offset})"
    fraction = "CAST(SUBSTR(SUBSTR(c.clock, 10) || '000000', 1, 6) AS INTEGER)"
    return let(
        case((valid, f"{seconds} * 1000000 + {fraction}")),
        {"iso": iso},
        {"day": "SUBSTR(c.iso, 1, 10)", "zone": "LTRIM(SUBSTR(c.iso, 12), '0123456789:. ')"},
        {"clock": clock},
    )
