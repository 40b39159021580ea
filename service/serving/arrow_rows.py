"""An Arrow body straight to a model's inputs. For what is not plain, it gives None."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.model.batches import Batch
from service.model.predictor import Predictor
from service.serving.json_rows import reader_of
from service.tables.reading.formats.arrow_sizes import is_plain_batch
from service.terms.categorical import Category
from solvers import Indices

_FILE_MAGIC = b"ARROW1\0\0"
_TEXT = (pa.string(), pa.large_string(), pa.string_view())


def read_arrow(predictor: Predictor, body: bytes) -> Batch | None:
    reader = reader_of(predictor)
    if not reader.takes_numbers or not reader.number_names:
        return None
    try:
        pieces = list(_record_batches(body))
        rows = pieces[0] if len(pieces) == 1 else pa.concat_batches(pieces)
        chosen = rows.select(reader.number_names)  # fails if a name is absent, or there twice
        chosen.validate()
        tensor = chosen.to_tensor(null_to_nan=True, row_major=False)  # fails but for numbers
        codes = [_codes(category, rows) for category in predictor.encoding.categories]
    except (pa.ArrowException, KeyError, ValueError, OSError, StopIteration):
        return None
    numbers = tensor.to_numpy()
    if not len(numbers) or numbers.dtype.itemsize < 4 or np.isinf(numbers).any():
        return None
    return reader.from_matrix(
        numbers.astype(float, copy=False), np.array(codes).T if codes else None
    )


def _record_batches(body: bytes) -> Iterator[pa.RecordBatch]:
    stream = pa.py_buffer(body).slice(len(_FILE_MAGIC) if body.startswith(_FILE_MAGIC) else 0)
    messages = pa.ipc.MessageReader.open_stream(stream)
    schema = pa.ipc.read_schema(messages.read_next_message())
    for message in messages:
        # A small compressed body can unpack to any size, which is work for a worker process.
        if not is_plain_batch(message):
            raise ValueError("not a plain record batch")
        yield pa.ipc.read_record_batch(message, schema)


def _codes(category: Category, rows: pa.RecordBatch) -> Indices:
    values = rows.column(category.column)
    values.validate(full=True)
    kind = pa.large_string() if values.type in _TEXT else pa.float64()
    codes = pc.index_in(values.cast(kind), pa.array(category.levels, kind))
    if codes.null_count:
        raise ValueError("a level is unseen, or spelled another way")
    return codes.to_numpy()
