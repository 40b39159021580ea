"""The terms that one column gives, from which curves, date parts and pairs are built."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.tables.table import Part
from service.terms.axes import Axis, Location
from service.terms.survey import TrainingRows
from solvers import Floats


@dataclass(frozen=True, eq=False)
class Basis(ABC):
    """A basis is a set of terms that are constant or linear within each row of an axis."""

    # The terms of a missing or unknown value. With None, they are all 0.
    fills: Floats | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def axis(self) -> Axis: ...

    @abstractmethod
    def names(self, columns: Mapping[str, Column]) -> list[str]:
        """Gives each term's name."""

    @abstractmethod
    def known_rows(self) -> sp.csr_array:
        """Gives the terms in each row of the axis but the last: their values, then any slopes."""

    @property
    def name(self) -> str:
        return self.axis.column

    @cached_property
    def matrix(self) -> sp.csr_array:
        """This is `known_rows`, followed by the row of unknown values."""
        known = self.known_rows()
        unknown = np.zeros((self.axis.powers, known.shape[1]))
        unknown[0] = 0.0 if self.fills is None else self.fills
        return sp.vstack([known, sp.csr_array(unknown)], "csr")

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def at(self, values: np.ndarray) -> sp.csr_array:
        """Gives the (values, terms) columns, for values such as `axis.values` gives."""
        return _selector(self.axis, self.axis.locate(values)) @ self.matrix

    def imputes(self, columns: Mapping[str, Column]) -> bool:
        return self.fills is not None and bool(columns[self.axis.column].missing)

    def with_fills_from(self, rows: TrainingRows) -> Self:
        """Gives the same terms, with their means over these rows' known values as the fills."""
        return replace(self, fills=self._means(totals_by_row(self.axis, rows)))

    def extended(self, rows: TrainingRows, share: float) -> Self | None:
        """Gives the basis for its old rows and these, or None if these hold an unknown value."""
        totals = totals_by_row(self.axis, rows)
        if totals[-1, 0] or self.fills is None:
            return None
        return replace(self, fills=(1 - share) * self.fills + share * self._means(totals))

    def _means(self, totals: Floats) -> Floats:
        known = totals[:-1]
        return np.asarray(known.ravel() @ self.known_rows() / (known[:, 0].sum() or 1.0))


def indicator_rows(count: int, has_reference: bool) -> sp.csr_array:
    """Gives the `known_rows` of one indicator for each row.

    A reference row comes first, and has none.
    """
    return sp.eye_array(count, count - has_reference, k=-has_reference, format="csr")


def totals_by_row(axis: Axis, rows: TrainingRows) -> Floats:
    """Sums the weight that falls in each row of the axis, and any weighted distances."""
    return rows.total(partial(_totals, axis)).reshape(axis.size, axis.powers)


def _totals(axis: Axis, part: Part, weights: Floats) -> Floats:
    return weights @ _selector(axis, axis.locate(axis.load(part)))  # type: ignore[arg-type]


def _selector(axis: Axis, location: Location) -> sp.csr_array:
    """Gives the matrix that picks a basis's row for each value, and adds distance times slope."""
    (rows, distances), powers = location, axis.powers
    values = np.ones((len(rows), powers))
    if distances is not None:
        values[:, 1] = distances
    columns = (rows[:, None] * powers + np.arange(powers)).astype(np.int32)
    starts = np.arange(0, values.size + 1, powers, dtype=np.int32)
    return sp.csr_array((values.ravel(), columns.ravel(), starts), (len(rows), axis.size * powers))
