"""A model's features as arrays, which is the form that every term block reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from service.tables import matrix
from solvers import Floats, Indices, take_rows

MICROSECONDS_A_DAY = 86_400_000_000
_LONG_COLUMN = 128  # rows


class Inputs(NamedTuple):
    """These are some rows of a model's features, before they are expanded into terms.

    A boolean is the number 0 or 1, and a date is the number of days since 1970.
    """

    numbers: Floats  # (rows, numeric features); NaN where missing
    codes: Indices  # (rows, categories); each value's index among its levels
    sparse: sp.csr_array | None = None  # holds the numbers instead, for a sparse table
    # The minutes by which each date's clock is ahead of UTC, laid out as `numbers`. None is all 0.
    utc_offsets: Indices | None = None

    @property
    def has_long_columns(self) -> bool:
        """Says whether there are many rows, with each number's values side by side in memory."""
        return len(self.numbers) > _LONG_COLUMN and self.numbers.strides[0] == 8

    def take(self, rows: Indices | slice) -> "Inputs":
        sparse = None if self.sparse is None else self.sparse[rows]
        offsets = None if self.utc_offsets is None else self.utc_offsets[rows]
        return Inputs(take_rows(self.numbers, rows), self.codes[rows], sparse, offsets)


def as_numbers(frame: pl.DataFrame, columns: Sequence[str], floats: bool = False) -> Floats:
    """Numbers, booleans and dates as one array, with NaN where a value is missing.

    `floats` promises numbers alone, since asking a wide frame for its types is slow.
    """
    if not columns:
        return np.empty((frame.height, 0))
    if matrix.holds_matrix(frame):
        numbers, beside = matrix.take(frame, columns), set(frame.columns)
        places = [place for place, name in enumerate(columns) if name in beside]
        numbers[:, places] = as_numbers(frame[:, 1:], [columns[place] for place in places])
        return numbers
    chosen = frame if frame.columns == columns else frame[list(columns)]
    if not floats and set(chosen.dtypes) != {pl.Float64()}:
        chosen = pl.DataFrame([_as_number(values) for values in chosen.get_columns()])
    return chosen.to_numpy()


def _as_number(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Datetime:
        ticks = values.to_physical().cast(pl.Float64).to_numpy()
        return pl.Series(values.name, ticks / MICROSECONDS_A_DAY)
    return values if values.dtype == pl.Float64 else values.cast(pl.Float64)
