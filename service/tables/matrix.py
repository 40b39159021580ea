"""Thousands of number columns, kept in a part as one column of arrays.

A column of its own costs polars and Arrow tens of microseconds and some kilobytes, which for a
wide table is far more than its values do. The array column's name lists the columns in it, each
after a line feed, which no column's name can hold.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

_MARK = "\n"


def pack(names: Sequence[str], values: np.ndarray) -> pl.Series:
    """Makes one column of `values`, which has a column for each name and NaN for a gap."""
    return pl.Series(values.ravel()).reshape(values.shape).alias(_MARK + _MARK.join(names))


def holds_matrix(frame: pl.DataFrame) -> bool:
    return frame.width > 0 and frame.to_series(0).name.startswith(_MARK)


def unpack(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Gives the named columns, whether they stand beside the matrix or in it."""
    beside = set(frame.columns)
    inside = [name for name in names if name not in beside]
    if absent := set(inside).difference(_positions(frame.to_series(0).name)):
        raise pl.exceptions.ColumnNotFoundError(min(absent))
    taken = iter(take(frame, inside).T)
    return pl.DataFrame(
        [frame[n] if n in beside else pl.Series(n, next(taken), nan_to_null=True) for n in names]
    )


def take(frame: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Gives a copy of the named columns of the matrix, with any values for names that it lacks."""
    matrix = frame.to_series(0)
    return matrix.to_numpy().take(_positions_of(matrix.name, tuple(names)), axis=1)


@lru_cache(1)  # Every part and every pass asks for the same columns.
def _positions_of(label: str, names: tuple[str, ...]) -> np.ndarray:
    positions = _positions(label)
    return np.array([positions.get(name, 0) for name in names], np.intp)


@lru_cache(1)
def _positions(label: str) -> dict[str, int]:
    return {name: position for position, name in enumerate(label.split(_MARK)[1:])}
