"""Reads an Arrow body straight into a model's inputs, if its columns have plain types.

Single arrays pass to and from numpy through polars, because pyarrow would import pandas for that.
"""

import struct

import numpy as np
import polars as pl
import pyarrow as pa

from api_schemas.datasets import Column
from service.errors import Invalid
from service.model.batches import Batch
from service.model.predictor import Predictor
from service.serving.json_rows import NotPlain, RowReader, reader_of
from service.tables.reading.formats.arrow_sizes import unpacked_sizes
from service.terms.inputs import MICROSECONDS_A_DAY
from solvers import Indices

_LEVEL_TYPES = {pa.string(), pa.large_string(), pa.string_view(), pa.float64()}
_MOST_UNSEEN = 1000  # Each distinct value that is not a level is parsed in Python.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 to 9999, counted from 1970
_UNREADABLE = (NotPlain, Invalid, pa.ArrowException, struct.error, KeyError, ValueError, OSError)


def read_arrow(predictor: Predictor, body: bytes) -> Batch | None:
    """Gives None if the general table reader must see the body, or say what is wrong with it."""
    reader = reader_of(predictor)
    if not reader.number_names:
        return None
    try:
        rows = _record_batch(body, len(reader.names))
        chosen = rows.select(reader.number_names)  # This fails if a name is absent, or there twice.
        chosen.validate()
        for place, column in reader.parsed_columns:
            chosen = chosen.set_column(place, column.name, _as_numbers(chosen[place], column))
        numbers = chosen.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        categories = enumerate(predictor.encoding.categories)
        codes = [_codes(reader, place, rows[category.column]) for place, category in categories]
    except _UNREADABLE:
        return None
    if numbers.dtype.itemsize < 4 or np.isinf(numbers).any():
        return None
    return reader.from_matrix(
        numbers.astype(float, copy=False), np.array(codes).T if codes else None
    )


def _record_batch(body: bytes, columns: int) -> pa.RecordBatch:
    """Gives all the rows, unless they might take far more room than the body does."""
    data, is_file = pa.py_buffer(body), body.startswith(b"ARROW1")
    if any(unpacked_sizes(data, is_file)):
        raise NotPlain
    if is_file:
        file = pa.ipc.open_file(data)
        pieces = list(map(file.get_batch, range(file.num_record_batches)))
    else:
        pieces = list(pa.ipc.open_stream(data))
    if not 0 < 2 * columns * sum(map(len, pieces)) <= len(body):
        raise NotPlain
    if len(pieces) == 1:
        return pieces[0]
    for piece in pieces:
        piece.validate(full=True)  # Joining them trusts their offsets.
    return pa.concat_batches(pieces)


def _as_numbers(values: pa.Array, column: Column) -> pa.Array:
    """Converts booleans to 0 and 1, and dates to days since 1970."""
    kind = values.type
    if column.na_values:
        raise NotPlain
    if column.type == "boolean" and pa.types.is_boolean(kind):
        return values.cast(pa.float64())
    is_date = pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz in (None, "UTC"))
    if column.type != "date" or not is_date:
        raise NotPlain
    ticks = pl.Series(values.cast(pa.timestamp("us")).cast(pa.int64())).to_numpy()
    days = ticks / MICROSECONDS_A_DAY
    if ((days < _FIRST_DAY) | (days > _LAST_DAY)).any():
        raise NotPlain
    return pl.Series(days).to_arrow()


def _codes(reader: RowReader, category: int, values: pa.Array) -> Indices:
    values.validate(full=True)
    encoded = values.dictionary_encode()
    distinct = encoded.dictionary
    is_level = distinct.type in _LEVEL_TYPES or pa.types.is_integer(distinct.type)
    if not is_level or len(distinct) > len(reader.categories[category].levels) + _MOST_UNSEEN:
        raise NotPlain
    codes = [reader.code_of(category, cell) for cell in [*distinct.to_pylist(), None]]
    indices = pl.Series(encoded.indices).to_numpy()
    if encoded.null_count:
        indices = np.nan_to_num(indices, nan=len(distinct)).astype(int)
    return np.array(codes, np.int32)[indices]
