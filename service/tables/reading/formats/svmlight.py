"""svmlight (LIBSVM) text: `label index:value …`, which stays sparse."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from api_schemas.datasets import Column, ReadOptions
from service.errors import Invalid
from service.tables.reading.content import Content
from service.tables.reading.part_store import PartStore
from service.tables.reading.raw import Request
from service.tables.reading.types.scalars import quote
from service.tables.table import SPARSE_INDICES, SPARSE_LABEL, SPARSE_VALUES, Table, sparse_entries

_RUN_BYTES = 2**24


class _Totals:
    """These are the count, sum and range of the stored entries at each index."""

    def __init__(self) -> None:
        self.count, self.fractions, self.sum, self.low, self.high = np.zeros((5, 0))

    def add(self, indices: np.ndarray, values: np.ndarray) -> None:
        more = (0, max(int(indices.max(initial=-1)) + 1 - len(self.count), 0))
        self.low = np.pad(self.low, more, constant_values=np.inf)
        self.high = np.pad(self.high, more, constant_values=-np.inf)
        np.minimum.at(self.low, indices, values)
        np.maximum.at(self.high, indices, values)
        self.count, self.fractions, self.sum = (
            np.pad(total, more) + np.bincount(indices, weights, len(self.low))
            # Scaled down so that the sum of finite values stays finite.
            for total, weights in (
                (self.count, None), (self.fractions, values % 1 != 0), (self.sum, values / 2**64)
            )
        )  # fmt: skip

    def columns(self, names: list[str], rows: int) -> list[Column]:
        """Describes the last indices, as many as there are names."""
        zeros = self.count < rows
        low = np.where(zeros, np.minimum(self.low, 0), self.low)
        high = np.where(zeros, np.maximum(self.high, 0), self.high)
        facts = low, high, self.sum / max(rows, 1) * 2**64, self.fractions == 0
        rows_of = zip(*(fact[len(fact) - len(names) :].tolist() for fact in facts), strict=True)
        return [
            Column(name=name, type="number", min=low, max=high, mean=mean, integer=whole)
            for name, (low, high, mean, whole) in zip(names, rows_of, strict=True)
        ]


def read_svmlight(content: Content, request: Request, scratch: Path | None) -> Table:
    store, labels, entries, rows = PartStore(scratch, sparse=True), _Totals(), _Totals(), 0
    for run in content.lines(_RUN_BYTES, request.options.skip_rows or 0):
        frame = _parse(run, rows, request)
        if not frame.height:
            continue
        rows += frame.height
        labels.add(np.zeros(frame.height, int), frame[SPARSE_LABEL].to_numpy())
        entries.add(*sparse_entries(frame))
        request.check_shape(rows + int(entries.count.sum()), 1, in_memory=scratch is None)
        store.add(frame)
    if not rows:
        raise Invalid("no_rows", "The file has no rows of data. Check the export.")
    # An index is never shifted, so files that count from 0 and from 1 need not be told apart.
    first = 0 if len(entries.count) and entries.count[0] else 1
    names = [f"x{index}" for index in range(first, len(entries.count))]
    columns = labels.columns([SPARSE_LABEL], rows) + entries.columns(names, rows)
    table = Table(tuple(columns), store.finish(), ReadOptions(format="svmlight"))
    return with_zero_columns(table, request.expected_names)


def with_zero_columns(table: Table, names: list[str]) -> Table:
    """A sparse table has every column: one that it never mentions is all zeros."""
    absent = [n for n in names if n not in table.by_name and n[:1] == "x" and n[1:].isdecimal()]
    zeros = (Column(name=n, type="number", min=0, max=0, mean=0, integer=True) for n in absent)
    return replace(table, columns=(*table.columns, *zeros))


def _parse(run: bytes, rows_before: int, request: Request) -> pl.DataFrame:
    lines = pl.Series([run.decode()]).str.split("\n").explode(empty_as_null=False)
    words = lines.str.replace(r"#.*", "").str.replace(r"\sqid:\d+", "").str.extract_all(r"\S+")
    words = words.filter(words.list.len() > 0)
    written = words.list.first()
    # Rows to predict may have no label.
    unlabelled = written.str.contains(":", literal=True).to_numpy() & (request.expected is not None)
    labels = written.scatter(np.flatnonzero(unlabelled), "0").cast(pl.Float64, strict=False)
    _refuse(
        ~np.isfinite(labels.to_numpy()), written, np.arange(len(words)), rows_before, "a number"
    )
    if unlabelled.any() and SPARSE_LABEL in request.expected_names:
        row = rows_before + int(unlabelled.argmax()) + 1
        raise Invalid("bad_svmlight", f"Row {row} has no label. Put it first.", row=row)
    skipped = pl.lit(pl.Series((~unlabelled).astype(np.int64)))
    words = pl.select(pl.lit(words).list.slice(skipped)).to_series()
    counts = words.list.len().to_numpy().astype(np.int64)
    row_of = np.repeat(np.arange(len(words)), counts)
    pairs = words.explode(empty_as_null=False)
    left, right = pairs.str.splitn(":", 2).struct.unnest().get_columns()
    indices = left.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    values = right.cast(pl.Float64, strict=False).to_numpy()
    bad = (indices < 0) | ~np.isfinite(values)
    _refuse(bad, pairs, row_of, rows_before, "index:value with a finite value")
    width = int(indices.max(initial=0))
    request.check_shape(0, width)
    place = row_of * (width + 1) + indices
    if (np.diff(place) <= 0).any():
        order = np.argsort(place, kind="stable")
        indices, values = indices[order], values[order]
        repeats = np.diff(place[order], prepend=-1) == 0
        _refuse(repeats, pairs.gather(order), row_of, rows_before, "the only one with its index")
    return pl.select(
        labels.alias(SPARSE_LABEL),
        _lists(indices.astype(np.int32), counts).alias(SPARSE_INDICES),
        _lists(values, counts).alias(SPARSE_VALUES),
    )


def _lists(flat: np.ndarray, counts: np.ndarray) -> pl.Series:
    import pyarrow as pa  # It is large, and an idle process does without it.

    return pl.Series(pa.LargeListArray.from_arrays(np.append(0, counts.cumsum()), flat))


def _refuse(bad: np.ndarray, texts: pl.Series, row_of: np.ndarray, before: int, due: str) -> None:
    if bad.any():
        at = int(bad.argmax())
        row = before + int(row_of[at]) + 1
        detail = f"Row {row} holds {quote(texts[at])}, which should be {due}. Correct it."
        raise Invalid("bad_svmlight", detail, row=row)
