"""Term blocks that are one basis, or every product of the terms of two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod
from typing import Self

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.terms.axes import DateAxis
from service.terms.basis import Basis
from service.terms.block import TermBlock
from service.terms.inputs import Inputs
from service.terms.piecewise import Piecewise
from service.terms.survey import TrainingRows
from solvers import Floats


@dataclass(frozen=True, eq=False)
class TensorProduct(TermBlock):
    """With two bases, term `i * second.width + j` is the first's term i times the second's j."""

    bases: Sequence[Basis]

    @property
    def name(self) -> str:
        """Gives the block's name in a spec, such as `area`, `sold.month` or `variant*device`."""
        return "*".join(basis.name for basis in self.bases)

    @property
    def width(self) -> int:
        return prod(basis.width for basis in self.bases)

    @property
    def row_values(self) -> int:
        return prod(-(-basis.matrix.nnz // basis.axis.size) for basis in self.bases)

    @property
    def clock_dates(self) -> set[str]:
        axes = (basis.axis for basis in self.bases)
        return {axis.column for axis in axes if isinstance(axis, DateAxis) and axis.clock != "utc"}

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return list(map("*".join, product(*(basis.names(columns) for basis in self.bases))))

    def features(self) -> list[tuple[str, ...]]:
        return [tuple(dict.fromkeys(basis.axis.column for basis in self.bases))] * self.width

    def named_spans(self) -> dict[str, slice]:
        return {self.name: slice(0, self.width)}

    def columns(self, inputs: Inputs) -> sp.csr_array:
        return self.at([basis.axis.values(inputs) for basis in self.bases])

    def at(self, values: Sequence[np.ndarray]) -> sp.csr_array:
        """Gives the terms of rows that are given as one array of values for each basis."""
        pairs = zip(self.bases, values, strict=True)
        terms = reduce(_row_products, (basis.at(each) for basis, each in pairs))
        terms.sort_indices()
        return terms

    def formula(self, weights: Floats, means: Floats) -> Sequence[Piecewise]:
        return [self.piecewise(weights)] if weights.any() else []

    def piecewise(self, weights: Floats) -> Piecewise:
        """Gives the function that these (terms, outputs) weights make."""
        axes, outputs, table = [basis.axis for basis in self.bases], weights.shape[1], weights
        for basis in self.bases:  # Each step turns the leading index into a trailing one.
            table = (basis.matrix @ table.reshape(basis.width, -1)).T
        table = table.reshape(outputs, *(n for axis in axes for n in (axis.size, axis.powers)))
        order = (*range(1, table.ndim, 2), *range(2, table.ndim, 2), 0)
        return Piecewise(axes, np.ascontiguousarray(table.transpose(order)))

    def imputes(self, columns: Mapping[str, Column]) -> bool:
        return any(basis.imputes(columns) for basis in self.bases)

    def with_fills_from(self, rows: TrainingRows) -> Self:
        columns = rows.table.by_name
        bases = [
            each.with_fills_from(rows) if each.imputes(columns) else each for each in self.bases
        ]
        return replace(self, bases=bases)

    def extended(self, rows: TrainingRows, share: float) -> Self | None:
        bases = [basis.extended(rows, share) for basis in self.bases]
        return None if None in bases else replace(self, bases=list(filter(None, bases)))


def _row_products(left: sp.csr_array, right: sp.csr_array) -> sp.csr_array:
    """Gives the Kronecker product of each row of `left` with the same row of `right`."""
    entries = left.tocoo()
    repeated = right[entries.row]
    counts = np.diff(repeated.indptr)
    values = repeated.data * np.repeat(entries.data, counts)
    columns = repeated.indices + np.repeat(entries.col * right.shape[1], counts)
    shape = left.shape[0], left.shape[1] * right.shape[1]
    return sp.csr_array((values, columns, repeated.indptr[left.indptr]), shape)
