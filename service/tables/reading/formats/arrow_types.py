"""Converts Arrow's types, and those that pandas adds, to the few that a table has."""

import json
import re
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from service.errors import Invalid
from service.tables.reading.types.scalars import quote

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
# pandas' frequencies, old and new, as NumPy's units.
_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s"}
_UNITS |= {"ms": "ms", "L": "ms", "us": "us", "U": "us", "ns": "ns", "N": "ns"}


def declared_categories(schema: pa.Schema) -> set[int]:
    """The positions of factors. Parquet keeps those of numbers in pandas' metadata alone."""
    try:
        columns = (schema.pandas_metadata or {}).get("columns", ())
        named = {c["field_name"] for c in columns if c["pandas_type"] == "categorical"}
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("its pandas metadata is malformed") from error
    return {
        position
        for position, field in enumerate(schema)
        if pa.types.is_dictionary(field.type) or field.name in named
    }


def is_nested(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return pa.types.is_nested(getattr(kind, "storage_type", kind))


def for_polars(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Converts the column to a type that polars accepts and reads correctly."""
    kind = column.type
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not field.metadata):
        return column
    if pa.types.is_dictionary(kind):  # polars would keep the levels in a cache for the process
        pieces = (
            pl.Series(for_polars(pa.chunked_array([c.dictionary]), field))
            .gather(pl.Series(c.indices))
            .to_arrow(compat_level=pl.CompatLevel.newest())
            for c in column.chunks
        )
        return pa.chunked_array(list(pieces))
    name, details = _extension(kind, field)
    if isinstance(kind, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
    if name == "pandas.period":
        ordinals = column.fill_null(0).to_numpy()
        starts = _period_starts(ordinals, str(json.loads(details)["freq"]), field.name)
        return pa.chunked_array([pa.array(starts, mask=column.is_null().to_numpy())])
    if name == "arrow.bool8":
        return column.cast(pa.bool_())
    if pa.types.is_decimal(kind):  # through its digits, to be rounded once
        digits = column.cast(pa.string())
        return digits.cast(pa.float64()) if kind.scale else digits
    if pa.types.is_timestamp(kind):  # its values are in UTC, whatever the zone
        return column.cast(pa.timestamp(kind.unit))
    return column


def plain(column: pl.Series) -> pl.Series:
    """The column as Float64, String, Boolean or Datetime("us")."""
    dtype = column.dtype
    if dtype in (pl.Float64, pl.String, pl.Boolean):
        return column
    if dtype.is_integer():
        floats = column.cast(pl.Float64)
        ends = floats.min(), floats.max()
        exact = not any(isinstance(end, float) and abs(end) >= 2**53 for end in ends)
        return floats if exact else column.cast(pl.String)
    if dtype.is_float():
        return _as_written(column)
    if dtype == pl.Null:
        return column.cast(pl.Float64)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Datetime or dtype == pl.Date:
        column = column.cast(pl.Datetime("us"))
        # Years past 9999 are no dates in Python; as text they are reported like any stray cell.
        beyond = ~column.to_physical().is_between(
            -62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1
        )
        return column.cast(pl.String) if beyond.any() else column
    if dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:
            return column.bin.encode("hex")
    return column.cast(pl.String)


def zone_offsets(zone: str, moments: pl.Series) -> pl.Series:
    """The minutes by which the zone's clock is ahead of UTC at each of these times in UTC."""
    try:
        clocks = pc.local_timestamp(moments.to_arrow().cast(pa.timestamp("us", zone)))
    except pa.ArrowInvalid as error:
        detail = f"The file has times in the unknown zone {quote(zone)}. Convert them to another."
        raise Invalid("unsupported_format", detail) from error
    return (pl.Series(clocks) - moments).dt.total_minutes().cast(pl.Int16)


def _as_written(column: pl.Series) -> pl.Series:
    """A float32 stands for its shortest decimal, as in a CSV: 0.1, and not 0.10000000149."""
    if column.dtype == pl.Float16:  # polars would spell it as a float32
        values, places = np.unique(column.to_numpy(), return_inverse=True)
        return pl.Series(values.astype(str).astype(float)[places], nan_to_null=True)
    return column.cast(pl.String).cast(pl.Float64)


def _extension(kind: Any, field: pa.Field) -> tuple[str, bytes]:
    """An extension type's name and details. pyarrow knows pandas' only once pandas is loaded."""
    if isinstance(kind, pa.ExtensionType):
        return kind.extension_name, kind.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    name = getattr(kind, "extension_name", metadata.get(b"ARROW:extension:name", b"").decode())
    return name, metadata.get(b"ARROW:extension:metadata", b"")


def _period_starts(ordinals: np.ndarray, frequency: str, name: str) -> np.ndarray:
    """When each period starts. pandas counts periods from the one that holds 1970-01-01."""
    unit, _, anchor = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in _MONTHS_IN:  # the anchor is the month in which the year ends
        counts, unit = ordinals * _MONTHS_IN[unit] + _MONTHS.index(anchor or "DEC") - 11, "M"
    elif unit == "W":  # likewise, the day on which the week ends
        counts, unit = 7 * ordinals + _WEEKDAYS.index(anchor or "SUN") - 10, "D"
    elif unit == "B":
        counts, unit = (ordinals + 3) // 5 * 7 + (ordinals + 3) % 5 - 3, "D"
    elif unit in _UNITS:
        counts, unit = ordinals, _UNITS[unit]
    else:
        detail = f"Column {quote(name)} holds periods of {quote(frequency)}. Write them as dates."
        raise Invalid("unsupported_format", detail, name)
    return counts.astype(f"datetime64[{unit}]").astype("datetime64[us]")
