"""Text columns are worked on end to end, since a call into polars for each is too slow."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from service.tables.reading.types.scalars import PADDING


def stack(columns: Sequence[pl.Series]) -> pl.Series:
    stacked = columns[0].alias("cell")
    for column in columns[1:]:
        stacked.append(column)
    return stacked.rechunk()


def unstack(stacked: pl.Series, count: int) -> list[pl.Series]:
    rows = len(stacked) // count
    return [stacked.slice(i * rows, rows) for i in range(count)]


def clean(texts: pl.Series) -> pl.Series:
    """Strips padding, composes accents, and puts null where nothing is left."""
    cell = pl.col("cell").str.strip_chars(PADDING)
    texts = (
        texts.to_frame().select(cell).select(pl.when(pl.col("cell") != "").then("cell")).to_series()
    )
    return texts.str.normalize("NFC") if texts.str.contains(r"[^\x00-\x7f]").any() else texts


def by_column(flags: pl.Series, rows: int) -> np.ndarray:
    """Gives stacked flags as a matrix with a row for each column. A null is false."""
    return flags.fill_null(False).to_numpy().reshape(-1, rows)
