"""Chooses the values at which an effect is given, and sorts rows among them."""

from dataclasses import dataclass

import numpy as np

from service.analysis.effects.decomposition import Component
from service.analysis.effects.products import Variable
from service.terms.inputs import MICROSECONDS_A_DAY
from solvers import Floats, Indices

_POINTS, _BINS, _LEVELS = 21, 30, 1000
_POINTS_IN_A_PAIR, _LEVELS_IN_A_PAIR = 12, 31


@dataclass(frozen=True, eq=False)
class Grid:
    variable: Variable
    values: np.ndarray  # ascending
    labels: list[float | str]
    edges: Floats | None  # of the bins in which a number's rows are counted

    @property
    def bins(self) -> int:
        return len(self.values) if self.edges is None else len(self.edges) - 1

    def bin_of(self, values: np.ndarray) -> Indices:
        """A missing number, or a level that is not on the grid, falls in one further bin."""
        if self.edges is not None:
            return np.where(np.isnan(values), self.bins, self.edges[1:-1].searchsorted(values))
        places = np.minimum(self.values.searchsorted(values), self.bins - 1)
        return np.where(self.values[places] == values, places, self.bins)


def grid_of(component: Component, variable: Variable, seen: np.ndarray) -> Grid:
    """`seen` are the variable's values in some training rows."""
    factors, in_pair = component.factors_of(variable), len(component.variables) > 1
    if variable.kind in ("levels", "cycle"):
        labels = {code: label for factor in factors for code, label in factor.labels.items()}
        codes = np.array(sorted(labels))
        sizes = np.bincount(seen[seen >= 0].astype(int), minlength=codes[-1] + 1)[codes]
        most = _LEVELS_IN_A_PAIR if in_pair else _LEVELS
        codes = np.sort(codes[np.argsort(-sizes, kind="stable")[:most]])
        return Grid(variable, codes.astype(seen.dtype), [labels[code] for code in codes], None)
    low, high = np.nan_to_num(variable.span)
    if in_pair:
        values = np.unique(present := np.append(seen[~np.isnan(seen)], low))
        if len(values) > _LEVELS_IN_A_PAIR:
            fractions = (np.arange(_POINTS_IN_A_PAIR) + 0.5) / _POINTS_IN_A_PAIR
            values = np.unique(np.quantile(present, fractions, method="nearest"))
        edges = np.concatenate([[low], values[:-1] / 2 + values[1:] / 2, [high]])
    else:
        knots = [knot for factor in factors for knot in factor.knots]
        values = np.unique([*np.linspace(low, high, _POINTS), *knots])
        edges = np.linspace(low, high, _BINS + 1)
        # Whole numbers get a bin each, or else some bins would be empty by accident.
        if variable.kind == "number" and high - low < 2 * _BINS and not np.any(seen % 1 > 0):
            edges = np.arange(high - low + 2) + low - 0.5
    return Grid(variable, values, written(variable, values), edges)


def written(variable: Variable, values: Floats) -> list[float | str]:
    if variable.kind != "date":
        return list(values.tolist())
    moments = np.rint(values * MICROSECONDS_A_DAY / 1e6).astype("datetime64[s]")
    return list(np.datetime_as_string(moments).tolist())
