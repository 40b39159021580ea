"""`RowFilter` leaves out the rows that are no data: empty ones, short ones, repeated headers."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from api_schemas.notices import Notice
from service.errors import Invalid
from service.tables.reading.raw import Batch, RawTable, Request, list_rows
from service.tables.reading.types.scalars import PADDING

LONGEST_FOOTER = 1000


@dataclass
class RowList:
    """The first few of some rows, and how many there are."""

    first: list[int] = field(default_factory=list)
    count: int = 0

    def add(self, rows: np.ndarray) -> None:
        self.first += rows[: 5 - len(self.first)].tolist()
        self.count += len(rows)

    def __str__(self) -> str:
        return list_rows(self.first, self.count)


class RowFilter:
    def __init__(self, raw: RawTable, request: Request) -> None:
        self.raw, self.options = raw, request.options
        named = [position for position, name in enumerate(raw.names) if name]
        self.width = named[-1] + 1 if named else len(raw.names)
        self.header = [(j, raw.names[j]) for j in named] if raw.read.get("header") else []
        self.predicting = request.expected is not None
        # Among rows to predict, "," is a row whose values are missing, and in a single column so
        # is an empty line. Only those after the last filled row are taken for a sheet's leavings.
        self.keeps_gaps = (
            self.predicting
            and not self.options.empty_rows
            and (raw.read["format"] == "csv" or (raw.laid_out and self.width == 1))
        )
        self.seen = self.data = self.kept = 0  # `data` counts subtotals too
        self.empty, self.repeated, self.short = RowList(), RowList(), RowList()
        self.first_short: tuple[int, int] | None = None  # its row, and its number of cells
        self.last_filled = self.empty_before_last = 0

    def apply(self, batches: Iterator[Batch], stop: int | None) -> Iterator[Batch]:
        """The data rows, up to `stop` of them."""
        for batch in batches:
            if self.raw.laid_out:
                batch = self._filter(batch)
            if stop is not None and self.kept + batch.rows > stop:
                batch = Batch([column.head(stop - self.kept) for column in batch.columns])
            self.kept += batch.rows
            self.refuse_short(self.kept - LONGEST_FOOTER)
            if batch.rows:
                yield batch

    def _filter(self, batch: Batch) -> Batch:
        numbers = np.arange(self.seen + 1, self.seen + batch.rows + 1)
        self.seen += batch.rows
        empty = _empty_rows(batch)
        drop = empty.copy()
        if self.options.empty_rows == "keep":
            drop[:] = False
        elif self.keeps_gaps:
            drop &= False if batch.widths is None else batch.widths < self.width
        repeated = self._repeated_headers(batch)
        self.repeated.add(numbers[repeated])
        drop |= repeated
        if batch.widths is not None:
            short = (batch.widths < self.width) & ~empty
            self.short.add(numbers[short])
            if self.options.short_rows == "drop":
                drop |= short
            elif self.options.short_rows != "fill" and not self.first_short and short.any():
                at = int(short.argmax())
                self.first_short = self.kept + int((~drop[:at]).sum()) + 1, int(batch.widths[at])
        if self.raw.subtotals is not None:
            data = np.flatnonzero(~drop)
            drop[data[np.isin(np.arange(len(data)) + self.data, self.raw.subtotals)]] = True
            self.data += len(data)
        if self.keeps_gaps and self.width == 1 and batch.columns[0].dtype == pl.String:
            empty &= batch.columns[0].ne_missing("").to_numpy()  # "" was written on purpose
        if len(filled := np.flatnonzero(~empty & ~drop)):
            self.last_filled = self.kept + int((~drop[: filled[-1] + 1]).sum())
            self.empty_before_last = self.empty.count + int((empty & drop)[: filled[-1]].sum())
        self.empty.add(numbers[empty & drop])
        if not drop.any():
            return batch
        keep = pl.Series(~drop)
        return Batch([column.filter(keep) for column in batch.columns])

    def _repeated_headers(self, batch: Batch) -> np.ndarray:
        same = np.zeros(batch.rows, bool)
        if len(self.header) < 2 or any(batch.columns[j].dtype != pl.String for j, _ in self.header):
            return same
        same[:] = True
        for position, name in self.header:
            same &= (batch.columns[position].str.strip_chars(PADDING).eq_missing(name)).to_numpy()
            if not same.any():
                break
        return same

    def refuse_short(self, through: int) -> None:
        """Refuse a short row among the first `through`; later ones may prove to be notes."""
        if self.first_short and self.first_short[0] <= through:
            row, cells = self.first_short
            detail = (
                f"Row {row} has only {cells} of the table's {self.width} cells, and it is not "
                "clear which are absent. Complete it, or set short_rows to `fill` or `drop`."
            )
            raise Invalid("short_row", detail, row=row)

    def notices(self) -> Iterator[Notice]:
        if count := self.empty_before_last:
            rows = list_rows(self.empty.first[:count], count)
            outcome = ", so later predictions move up" if self.predicting else ""
            message = (
                f"The table leaves out the empty {rows}{outcome}. Set empty_rows to `keep` if "
                "such rows are data."
            )
            yield Notice(code="empty_rows", message=message)
        if self.repeated.count:
            message = f"The table leaves out {self.repeated}, where the header is repeated."
            yield Notice(code="repeated_header", message=message)
        if self.short.count and self.options.short_rows in ("fill", "drop"):
            done = "fills up" if self.options.short_rows == "fill" else "leaves out"
            yield Notice(code="short_rows", message=f"The table {done} the short {self.short}.")


def _empty_rows(batch: Batch) -> np.ndarray:
    empty = np.ones(batch.rows, bool)
    if any(c.dtype != pl.String and not c.has_nulls() for c in batch.columns):
        return ~empty
    for column in batch.columns:
        if column.dtype == pl.String:
            empty &= (column.str.strip_chars(PADDING) == "").fill_null(True).to_numpy()
        else:
            empty &= column.is_null().to_numpy()
        if not empty.any():
            break
    return empty
