"""Curves that are straight between their knots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.tables.table import Part
from service.terms.axes import Segments
from service.terms.basis import Basis
from service.terms.block import TermBlock
from service.terms.inputs import MICROSECONDS_A_DAY, as_numbers
from service.terms.survey import Survey, map_parts, sample_of
from service.terms.tensor_product import TensorProduct
from solvers import Floats, Mask

_SAMPLE_ROWS = 20_000  # from which the quantiles are taken
_FEWEST_KNOTS, _MOST_KNOTS = 4, 16  # by default


@dataclass(frozen=True, eq=False)
class Slopes(Basis):
    """Each term is the part of a number that lies between two knots, so its weight is a slope.

    The first and last segments carry on beyond their knots. The terms add up to `x − origin`.
    """

    column: str
    position: int  # among the numeric features
    knots: Floats
    origin: float = 0.0

    @cached_property
    def axis(self) -> Segments:
        breaks = self.knots[1:-1]
        return Segments(self.column, self.position, breaks, np.append(self.origin, breaks))

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        if len(self.knots) == 2:
            return [self.column]
        labels = knot_labels(self.knots, columns[self.column])
        return [f"{self.column}[{low}..{high}]" for low, high in pairwise(labels)]

    def known_rows(self) -> sp.csr_array:
        count, lengths = len(self.knots) - 1, np.diff(self.axis.origins, append=0.0)
        return _interleaved(np.tri(count, k=-1) * lengths, np.eye(count))


@dataclass(frozen=True, eq=False)
class Hats(Basis):
    """Each term is 1 at its knot and 0 at the others, so its weight is the curve's value there."""

    column: str
    position: int  # among the numeric features
    knots: Floats  # at least two, strictly ascending
    extend: bool = False  # Beyond the knots the curve carries on, and is otherwise flat.

    @cached_property
    def axis(self) -> Segments:
        knots = self.knots
        ends = () if self.extend else (float(knots[0]), float(knots[-1]))
        return Segments(self.column, self.position, knots[1:-1], knots[:-1], *ends)

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return [f"{self.column}@{knot}" for knot in knot_labels(self.knots, columns[self.column])]

    def known_rows(self) -> sp.csr_array:
        hats = np.eye(len(self.knots))
        return _interleaved(hats[:-1], np.diff(hats, axis=0) / np.diff(self.knots)[:, None])


class Spline(TensorProduct):
    """A spline is a curve in one number or date, which takes the place of its straight term."""

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        if not survey.curved:
            return []
        rows, names = survey.rows, list(survey.curved)
        loaded = [*names, *filter(None, [rows.weight])]
        work = partial(_sample, [*dict.fromkeys(loaded)])
        sample = np.vstack(list(map_parts(rows.table, work, sample_of(rows.mask, _SAMPLE_ROWS))))
        weights = sample[:, loaded.index(rows.weight)] if rows.weight else np.ones(len(sample))
        blocks = []
        for values, (name, count) in zip(sample.T, survey.curved.items(), strict=False):
            position = survey.positions[name]
            low, high = survey.low[position], survey.high[position]
            inner = _quantiles(values, weights / weights.max(), count)
            knots = np.unique([low, *inner, high])
            # Measuring from the least value keeps digits, but needs an intercept to make up for it.
            slopes = Slopes(name, position, knots, float(low) if survey.choices.intercept else 0.0)
            blocks.append(cls([slopes.with_fills_from(rows)]))
        return blocks

    @property
    def extendable(self) -> bool:
        return False  # Further rows move the quantiles.


def knot_labels(knots: Floats, column: Column) -> list[str]:
    """Gives the knots as text, with as few digits as tell them apart."""
    if column.type == "date":
        moments = np.rint(knots * MICROSECONDS_A_DAY).astype("datetime64[us]")
        ways = (np.datetime_as_string(moments, unit).tolist() for unit in ("D", "m", "s", "us"))
    else:
        ways = ([f"{knot + 0.0:.{digits}g}" for knot in knots.tolist()] for digits in range(7, 18))
    labels: list[str] = []
    for labels in ways:
        if len(set(labels)) == len(labels):
            break
    return labels


def _interleaved(values: Floats, slopes: Floats) -> sp.csr_array:
    return sp.csr_array(np.stack([values, slopes], axis=1).reshape(-1, values.shape[1]))


def _sample(names: list[str], part: Part, keep: Mask) -> Floats:
    return as_numbers(part.load_packed(names), names)[keep]


def _quantiles(values: Floats, weights: Floats, knots: int | None) -> Floats:
    """Gives the inner knots. Each is one of the values, so every segment holds some rows."""
    present = ~np.isnan(values)
    values, weights = values[present], weights[present]
    distinct = np.unique(values)
    count = knots or int(np.clip(2 * len(values) ** 0.25, _FEWEST_KNOTS, _MOST_KNOTS))
    if len(distinct) <= count:
        return distinct
    shares = np.arange(1, count - 1) / (count - 1)
    return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
