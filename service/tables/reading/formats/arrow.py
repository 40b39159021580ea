"""Parquet and Arrow, whose columns come typed."""

import mmap
import struct
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from service.errors import Invalid
from service.tables.reading.ahead import one_ahead
from service.tables.reading.formats.arrow_sizes import unpacked_sizes
from service.tables.reading.formats.arrow_types import (
    declared_categories,
    for_polars,
    is_nested,
    plain,
    zone_offsets,
)
from service.tables.reading.raw import Batch, RawTable, Request, batch_rows, check_limit, in_groups

_TEXT_BYTES = 2**26  # in one batch
_FILE_MAGIC = b"ARROW1"


@contextmanager
def _refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (
        pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException,
        OSError, ValueError, EOFError, LookupError, struct.error,
    ) as error:  # fmt: skip
        cause = str(error).partition("\n")[0][:200]
        detail = f"The {kind} file is damaged or cut short ({cause}). Write it again."
        raise Invalid("damaged_file", detail) from error


def open_parquet(source: Path | bytes, request: Request) -> RawTable:
    def opened(**options: object) -> pq.ParquetFile:
        stream = pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source))
        # With a buffer, pages are read as they are needed, however large their row group.
        # Spark's INT96 times reach 9999, but nanoseconds would wrap around after 2262.
        return pq.ParquetFile(stream, pre_buffer=False, coerce_int96_timestamp_unit="us", **options)

    with _refusing_damage("Parquet"), opened() as file:
        schema, metadata = file.schema_arrow, file.metadata
        request.check_shape(metadata.num_rows, len(schema))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        check_limit(unpacked, "max_decompressed_bytes", request.limits)
        # As dictionaries, a long text that many rows share is not copied for each of them.
        texts = [field.name for field in schema if _is_text(field.type)]
        flat = [field.name for field in schema if not is_nested(field.type)]
    wide_rows = unpacked // max(metadata.num_rows, 1) // 8

    def record_batches() -> Iterator[pa.RecordBatch]:
        with opened(metadata=metadata, buffer_size=2**14, read_dictionary=texts) as file:
            step = batch_rows(max(len(schema), wide_rows))
            columns = None if len(flat) == len(schema) else flat
            is_long = metadata.num_rows > step
            decoded = file.iter_batches(step, columns=columns, use_threads=is_long)
            yield from one_ahead(decoded) if is_long else decoded

    return _raw_table("parquet", schema, record_batches, request)


def open_arrow(source: Path | bytes, request: Request) -> RawTable:
    mapped = None
    if isinstance(source, Path):
        with source.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data = pa.py_buffer(mapped or source)
    is_file = data[:6].to_pybytes() == _FILE_MAGIC
    open_reader = pa.ipc.open_file if is_file else pa.ipc.open_stream

    def release() -> None:
        if mapped:  # pages that were read would otherwise stay resident
            mapped.madvise(mmap.MADV_DONTNEED)

    with _refusing_damage("Arrow"):
        total, limits = 0, request.limits
        for size in unpacked_sizes(data, is_file):  # a compressed batch is unpacked whole
            check_limit(size, "max_workbook_bytes", limits, "bytes in one compressed batch")
            check_limit(total := total + size, "max_decompressed_bytes", limits)
            release()
        schema = open_reader(data).schema

    def record_batches() -> Iterator[pa.RecordBatch]:
        reader, step = open_reader(data), batch_rows(len(schema))
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            request.check_shape(batch.num_rows, len(schema))
            batch.validate()
            for start in range(0, batch.num_rows, step):
                yield batch.slice(start, step)
                release()

    return _raw_table("arrow", schema, record_batches, request)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _raw_table(
    kind: str,
    schema: pa.Schema,
    record_batches: Callable[[], Iterator[pa.RecordBatch]],
    request: Request,
) -> RawTable:
    nested = {j: 1 for j, field in enumerate(schema) if is_nested(field.type)}

    def batches(_: Set[int]) -> Iterator[Batch]:
        total = 0
        with _refusing_damage(kind.title()):
            # Small batches are joined, so that parts have a useful size.
            for group in in_groups(record_batches(), len, batch_rows(len(schema)) // 2 + 1):
                frame = _to_frame(group, schema)
                rest = iter(frame.get_columns())
                blank = pl.repeat(None, frame.height, dtype=pl.Float64, eager=True)
                columns = [blank if j in nested else plain(next(rest)) for j in range(len(schema))]
                text = sum(
                    c.str.len_bytes().cast(pl.Int64).sum() for c in columns if c.dtype == pl.String
                )
                check_limit(total := total + int(text), "max_decompressed_bytes", request.limits)
                step = max(frame.height // (int(text) // _TEXT_BYTES + 1), 1)
                for start in range(0, frame.height, step):
                    yield Batch([column.slice(start, step) for column in columns])

    with _refusing_damage(kind.title()):
        names = ["" if name.startswith("__index_level_") else name for name in schema.names]
        categories = declared_categories(schema) - nested.keys()
    read = {"format": kind}
    zones: dict[int, Callable[[pl.Series], pl.Series]] = {
        j: partial(zone_offsets, zone)
        for j, field in enumerate(schema)
        if (zone := getattr(field.type, "tz", None)) not in (None, "UTC")
    }
    return RawTable(
        names, batches, read, marks={"."}, nested=nested, categories=categories, zones=zones
    )


def _to_frame(group: list[pa.RecordBatch], schema: pa.Schema) -> pl.DataFrame:
    table = pa.Table.from_batches(group)
    table = table.select([j for j, f in enumerate(table.schema) if not is_nested(f.type)])
    table.validate(full=True)  # polars trusts offsets and indices
    fields = (field for field in schema if not is_nested(field.type))
    columns = {f"c{j}": c for j, c in enumerate(map(for_polars, table.columns, fields))}
    return pl.DataFrame(pa.table(columns)) if columns else pl.DataFrame(height=table.num_rows)
