"""The tables that are measured, made from a seed."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer

from solvers import Floats

CORRELATION, COMMON_FACTOR, SIGNAL_TO_NOISE = 0.7, 0.5, 3.0
DECIMALS = 6


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    true_terms: int
    entries_a_row: int | None = None  # sparse, if given

    def __str__(self) -> str:
        return f"{'sparse ' if self.entries_a_row else ''}{self.rows:,}×{self.columns:,}"

    def scaled(self, scale: float) -> "Shape":
        """Rows follow the scale. Columns only shrink, so that a quick run keeps the proportions."""
        if self in (SMALL, LITTLE):
            return self
        columns = max(round(self.columns * min(scale, 1)), min(self.columns, 100))
        return replace(self, rows=max(round(self.rows * scale), 100), columns=columns)


SMALL = Shape(569, 30, 0)  # scikit-learn's breast cancer data
TALL = Shape(200_000, 100, 10)
SQUARE = Shape(5_000, 1_000, 50)
WIDE = Shape(200, 20_000, 20)
SPARSE = Shape(100_000, 100_000, 100, entries_a_row=50)
LITTLE = Shape(500, 13, 5)
SHAPES = {"small": SMALL, "tall": TALL, "square": SQUARE, "wide": WIDE}


@lru_cache(1)
def arrays(shape: Shape, seed: int, piece: int = 0) -> tuple[Any, Floats]:
    """Features and a target. The pieces of one seed are further rows from the same model."""
    if shape == SMALL:
        x, labels = load_breast_cancer(return_X_y=True)
        return x, labels.astype(float)
    model, random = np.random.default_rng(seed), np.random.default_rng([seed, piece + 1])
    truth = np.zeros(shape.columns)
    terms = model.choice(shape.columns, shape.true_terms, replace=False)
    truth[terms] = model.standard_normal(shape.true_terms)
    x = _scattered(shape, random) if shape.entries_a_row else _correlated(shape, random)
    signal = x @ truth
    noise = random.standard_normal(shape.rows) * signal.std() / np.sqrt(SIGNAL_TO_NOISE)
    return x, (signal + noise).round(DECIMALS)


def frame(x: Floats, y: Floats) -> pl.DataFrame:
    return pl.from_numpy(x, names(x.shape[1]), orient="row").with_columns(y=y)


def names(columns: int) -> list[str]:
    return [f"x{column + 1}" for column in range(columns)]


def with_category(table: pl.DataFrame, levels: int, seed: int) -> pl.DataFrame:
    """The table with a column of text whose levels shift the target."""
    random = np.random.default_rng(seed)
    codes = random.integers(levels, size=table.height)
    return table.with_columns(
        place="p" + pl.Series(codes).cast(pl.String),
        y=(table["y"] + random.standard_normal(levels)[codes]).round(DECIMALS),
    )


def deviations(x: Any) -> Floats:
    """Of each column; 1 where it is constant."""
    variances = x.power(2).mean(0) - x.mean(0) ** 2 if sp.issparse(x) else x.var(0)
    return np.sqrt(np.where(variances > 0, variances, 1.0))


def _correlated(shape: Shape, random: np.random.Generator) -> Floats:
    columns = random.standard_normal((shape.columns, shape.rows))
    for j in range(1, shape.columns):
        columns[j] = CORRELATION * columns[j - 1] + np.sqrt(1 - CORRELATION**2) * columns[j]
    columns += COMMON_FACTOR * random.standard_normal(shape.rows)
    return np.ascontiguousarray(columns.T).round(DECIMALS)


def _scattered(shape: Shape, random: np.random.Generator) -> sp.csr_array:
    return sp.random_array(
        (shape.rows, shape.columns),
        density=(shape.entries_a_row or 0) / shape.columns,
        format="csr",
        rng=random,
        data_sampler=lambda size: np.round(random.standard_normal(size), DECIMALS),
    )
