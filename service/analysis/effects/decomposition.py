"""Splits a linear predictor into the effects of single variables and of pairs.

A variable's effect is its partial dependence (Friedman, 2001): the other factors of each product
are held at their means. A pair's effect is what its products add beyond its two variables' own.
So the split does not depend on reference levels, or on where a number has its zero.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from service.analysis.effects.products import Factor, Product, Variable
from service.terms.inputs import Inputs
from solvers import Floats

Values = Mapping[Variable, np.ndarray]


class Slice(NamedTuple):
    """Some of a product's factors vary, and the rest are held at their means."""

    product: Product
    varying: tuple[Factor, ...]
    sign: float

    def columns(self, values: Values) -> Floats:
        return self.product.at(self.varying, [values[each.variable] for each in self.varying])


@dataclass(frozen=True, eq=False)
class Component:
    """The effect of one variable, or of a pair, is a sum of slices."""

    variables: tuple[Variable, ...]
    slices: list[Slice]

    @property
    def name(self) -> str:
        return "*".join(variable.name for variable in self.variables)

    def factors_of(self, variable: Variable) -> list[Factor]:
        return [f for each in self.slices for f in each.varying if f.variable == variable]


class Decomposition:
    """Holds a model's effects, each centred on its mean over some weighted training rows."""

    def __init__(self, products: Sequence[Product], inputs: Inputs, weights: Floats) -> None:
        factors = dict.fromkeys(factor for product in products for factor in product.factors)
        variables = dict.fromkeys(factor.variable for factor in factors)
        self.values = {variable: variable.values(inputs) for variable in variables}
        self._weights = weights
        self._means = {each: weights @ each.at(self.values[each.variable]) for each in factors}
        found: dict[frozenset[Variable], Component] = {}
        for product in products:
            for chosen in _ones_and_twos(product.factors):
                key = tuple(factor.variable for factor in chosen)
                slices = found.setdefault(frozenset(key), Component(key, [])).slices
                for varying in _ones_and_twos(chosen):
                    slices.append(Slice(product, varying, (-1.0) ** (len(chosen) - len(varying))))
        self.components = list(found.values())

    def importance(self, component: Component, coefficients: Floats) -> float:
        """Gives the effect's standard deviation over the rows."""
        if not any(coefficients[each.product.terms].any() for each in component.slices):
            return 0.0
        effects = self.effects(component, self.values, coefficients[:, None])[:, 0]
        unit = np.abs(effects).max() or 1.0  # Squaring could overflow.
        return float(np.sqrt(self._weights @ (effects / unit) ** 2) * unit)

    def effects(self, component: Component, values: Values, coefficients: Floats) -> Floats:
        """Gives the centred effect at the values, for each column of (terms, k) coefficients."""
        total = np.zeros((len(values[component.variables[0]]), coefficients.shape[1]))
        for each in component.slices:
            table, columns = self._table(each, coefficients), each.columns(values)
            mean = self._weights @ (columns if values is self.values else each.columns(self.values))
            total += each.sign * (columns @ table - mean @ table)
        return total

    def _table(self, each: Slice, coefficients: Floats) -> Floats:
        """Gives the coefficients of the varying factors' products."""
        factors, count = each.product.factors, coefficients.shape[1]
        shape = [len(self._means[factor]) for factor in factors]
        table = coefficients[each.product.terms].reshape(*shape, count)
        for axis, factor in reversed(list(enumerate(factors))):
            if factor not in each.varying:
                table = np.tensordot(self._means[factor], table, (0, axis))
        return table.reshape(-1, count)


def _ones_and_twos(factors: Sequence[Factor]) -> Iterator[tuple[Factor, ...]]:
    yield from combinations(factors, 1)
    yield from combinations(factors, 2)
