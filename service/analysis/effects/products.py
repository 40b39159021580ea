"""Reads every run of a model's terms as a product of functions of single variables."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from operator import mul
from typing import Any, Literal

import numpy as np

from service.model.predictor import Predictor
from service.terms.axes import DateAxis, LevelAxis
from service.terms.basis import Basis
from service.terms.block import Products
from service.terms.date_parts import PartIndicators
from service.terms.encoding import Encoding
from service.terms.inputs import Inputs
from service.terms.interactions import LevelIndicators
from service.terms.tensor_product import TensorProduct
from solvers import Floats

_POINTS_OF_A_POWER = 61

Matrix = Any  # dense or sparse, with a row for each value


@dataclass(frozen=True)
class Variable:
    """A variable is a feature, or a part of a date."""

    name: str
    kind: Literal["number", "date", "levels", "cycle"]
    values: Callable[[Inputs], np.ndarray] = field(compare=False)
    span: tuple[float, float] = field(default=(0, 0), compare=False)  # of a number or a date


@dataclass(frozen=True, eq=False)
class Factor:
    variable: Variable
    at: Callable[[np.ndarray], Matrix]  # gives its functions at some values of the variable
    knots: Sequence[float] = ()
    labels: dict[int, str] = field(default_factory=dict)  # by the values that are levels


@dataclass(frozen=True, eq=False)
class Product:
    """Its terms are every product of one function from each factor, the first changing slowest."""

    factors: Sequence[Factor]
    terms: slice
    block: TensorProduct | None = None

    def at(self, factors: Sequence[Factor], values: Sequence[np.ndarray]) -> Matrix:
        """Multiplies out some of the factors, given one array of values for each."""
        if self.block and len(factors) > 1:
            return self.block.at(values)
        return reduce(mul, (factor.at(at) for factor, at in zip(factors, values, strict=True)))


def products_of(predictor: Predictor, kept: Callable[[int], bool]) -> Iterator[Product]:
    """Of the numbers' terms, only those that are `kept` are read."""
    encoding, linear = predictor.encoding, predictor.linear
    [numbers] = encoding.numeric_block.formula(linear.weights, linear.means)
    assert isinstance(numbers, Products)
    positions = {name: position for position, name in enumerate(encoding.numeric)}

    @cache
    def power(number: int, exponent: int) -> Factor:
        position = positions[numbers.numbers[number]]
        at = partial(_power, numbers.fills[number], numbers.shifts[number], exponent)
        span = encoding.low[position], encoding.high[position]
        knots = np.linspace(*span, _POINTS_OF_A_POWER).tolist() if exponent > 1 else ()
        return _of_number(encoding, position, at, knots)

    for term, monomial in enumerate(numbers.terms):
        if kept(term):
            factors = [power(*each) for each in Counter(monomial).items()]
            yield Product(factors, slice(term, term + 1))
    for position, (each, span) in enumerate(zip(encoding.categories, encoding.spans, strict=True)):
        levels = LevelIndicators(each, position, np.arange(len(each.levels)), each.has_reference)
        yield Product([_of_basis(encoding, levels)], span)
    for block, span in encoding.further_blocks:
        assert isinstance(block, TensorProduct)
        yield Product([_of_basis(encoding, basis) for basis in block.bases], span, block)


def _of_basis(encoding: Encoding, basis: Basis) -> Factor:
    axis = basis.axis
    if not isinstance(basis, LevelIndicators | PartIndicators):
        return _of_number(encoding, axis.position, basis.at, getattr(basis, "knots", ()))
    assert isinstance(axis, LevelAxis | DateAxis)
    variable = Variable(
        basis.name, "cycle" if isinstance(axis, DateAxis) else "levels", axis.values
    )
    labels = dict(zip(axis.codes.tolist(), basis.labels(encoding.by_name), strict=True))
    return Factor(variable, basis.at, labels=labels)


def _of_number(
    encoding: Encoding, position: int, at: Callable[[np.ndarray], Matrix], knots: Sequence[float]
) -> Factor:
    column, values = encoding.by_name[encoding.numeric[position]], partial(_numbers, position)
    if column.type == "boolean":
        return Factor(Variable(column.name, "levels", values), at, labels={0: "false", 1: "true"})
    span = float(encoding.low[position]), float(encoding.high[position])
    kind: Literal["date", "number"] = "date" if column.type == "date" else "number"
    return Factor(Variable(column.name, kind, values, span), at, knots)


def _numbers(position: int, inputs: Inputs) -> Floats:
    if inputs.sparse is None:
        return inputs.numbers[:, position]
    return inputs.sparse[:, [position]].toarray()[:, 0]


def _power(fill: float, shift: float, exponent: int, values: Floats) -> Floats:
    return (np.where(np.isnan(values), fill, values) - shift)[:, None] ** exponent
