"""From a table's columns to a model's terms, alike in training and prediction.

The terms are the dense inputs (numbers, booleans as 0 or 1, dates as days since 1970), their
products, the columns of a sparse table, and then the levels of each category.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.tables import matrix
from service.tables.table import Part
from service.terms.categorical import Category, indicators
from service.terms.polynomial import Polynomial
from solvers import Floats, Indices, take_rows

MICROSECONDS_A_DAY = 86_400_000_000


class Inputs(NamedTuple):
    """Some rows of a model's features, before they are expanded into terms."""

    numbers: Floats  # (rows, dense inputs); NaN where missing
    codes: Indices  # (rows, categories)
    sparse: sp.csr_array | None = None

    def take(self, rows: Indices | slice) -> "Inputs":
        sparse = None if self.sparse is None else self.sparse[rows]
        return Inputs(take_rows(self.numbers, rows), self.codes[rows], sparse)


@dataclass(frozen=True, eq=False)
class Encoding:
    inputs: Sequence[Column]  # the features, in the file's order
    factors: Sequence[Category]
    sparse: bool  # the numbers come from a sparse table, and stay sparse
    low: Floats  # the training range of each dense input, or of each sparse one
    high: Floats
    polynomial: Polynomial | None = None

    @cached_property
    def features(self) -> list[str]:
        return [column.name for column in self.inputs]

    @cached_property
    def numeric(self) -> list[str]:
        """The features that are not categories."""
        categories = {category.column for category in self.factors}
        return [name for name in self.features if name not in categories]

    @cached_property
    def numeric_terms(self) -> int:
        return len(self.numeric) + (len(self.polynomial.products) if self.polynomial else 0)

    @property
    def dense_terms(self) -> int:
        return 0 if self.sparse else self.numeric_terms

    @property
    def sparse_terms(self) -> int:
        return self.numeric_terms - self.dense_terms + sum(c.width for c in self.factors)

    @cached_property
    def terms(self) -> list[str]:
        products = self.polynomial.names(self.numeric) if self.polynomial else []
        levels = [
            f"{c.column}={name}"
            for c in self.factors
            for name in self._labels[c.column][c.has_reference :]
        ]
        return distinct_names([*self.numeric, *products, *levels])

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        by_name = {column.name: column for column in self.inputs}
        return {c.column: c.labels(by_name[c.column]) for c in self.factors}

    @cached_property
    def spans(self) -> list[slice]:
        """The terms of each category."""
        ends = np.cumsum([self.numeric_terms, *(c.width for c in self.factors)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def categories(self) -> list[slice]:
        """The spans that hold every level of their category."""
        return [s for c, s in zip(self.factors, self.spans, strict=True) if not c.has_reference]

    @property
    def references(self) -> dict[str, str]:
        return {c.column: self._labels[c.column][0] for c in self.factors if c.has_reference}

    @cached_property
    def plausible(self) -> tuple[Floats, Floats]:
        """The training range, widened by half of itself at each end."""
        low, high = self.low, self.high
        if self.sparse:  # A rare column's few training values say little of its range.
            low, high = np.fmin(low, 0.0), np.fmax(high, 0.0)
            low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
        with np.errstate(over="ignore"):
            margin = high / 2 - low / 2
            return low - margin, high + margin

    @property
    def imputes(self) -> bool:
        """Whether the terms depend on fills, which each fold must learn for itself."""
        return self.polynomial is not None and any(column.missing for column in self.inputs)

    @property
    def centred(self) -> bool:
        return self.polynomial is not None and bool(self.polynomial.centres.any())

    def uncentred(self) -> "Encoding":
        if self.polynomial is None:
            return self
        centres = np.zeros_like(self.polynomial.centres)
        return replace(self, polynomial=replace(self.polynomial, centres=centres))

    def raw_units(self, values: Floats) -> Floats:
        """From the fitted basis to the data's units: the intercept's row, then one row a term."""
        return self.polynomial.raw_units(values) if self.polynomial and self.centred else values

    def terms_of(self, column: str) -> list[int]:
        """A feature's own term, or those of its levels. Products are known by their own names."""
        span = self._own_terms.get(column, slice(0, 0))
        return list(range(span.start, span.stop))

    @cached_property
    def _own_terms(self) -> dict[str, slice]:
        levels = {c.column: span for c, span in zip(self.factors, self.spans, strict=True)}
        return {name: slice(i, i + 1) for i, name in enumerate(self.numeric)} | levels

    def read(self, part: Part) -> Inputs:
        if self.sparse and part.sparse:
            levels = [category.column for category in self.factors]
            frame = part.load(levels) if levels else pl.DataFrame(height=part.rows)
            return self.from_frame(frame)._replace(sparse=part.load_sparse(self.numeric))
        frame = part.load_packed(self.features)
        inputs = self.from_frame(frame)
        if self.sparse:
            return inputs._replace(sparse=sp.csr_array(as_numbers(frame, self.numeric)))
        return inputs

    def from_frame(self, frame: pl.DataFrame) -> Inputs:
        codes = np.empty((frame.height, len(self.factors)), np.int32)
        names = [category.column for category in self.factors]
        levels = matrix.unpack(frame, names) if matrix.holds_matrix(frame) else frame
        for place, category in enumerate(self.factors):
            codes[:, place] = category.codes(levels.get_column(category.column))
        return Inputs(as_numbers(frame, [] if self.sparse else self.numeric, self._floats), codes)

    @cached_property
    def _floats(self) -> bool:
        return not any(column.type in ("boolean", "date") for column in self.inputs)

    def dense(self, numbers: Floats) -> Floats:
        return self.polynomial.expand(numbers) if self.polynomial else numbers

    def expand(self, inputs: Inputs) -> tuple[Floats, sp.csr_array | None]:
        """The dense terms, with NaN where the solver is to impute, and the sparse ones."""
        pieces = [] if inputs.sparse is None else [inputs.sparse]
        if self.factors:
            pieces.append(indicators(self.factors, inputs.codes))
        sparse = sp.hstack(pieces, "csr") if len(pieces) > 1 else next(iter(pieces), None)
        return self.dense(inputs.numbers), sparse

    def encode(self, frame: pl.DataFrame) -> tuple[Floats, sp.csr_array | None]:
        return self.expand(self.read(Part(frame.height, frame)))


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


def distinct_names(names: list[str]) -> list[str]:
    """A made-up name that another holds already, such as a column called `x^2`, gets primes."""
    if len(set(names)) == len(names):
        return names
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "'"
        taken[name] = None
    return list(taken)
