"""Powers and products of number columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import Self

import numpy as np

from api_schemas.datasets import Column
from service.errors import Invalid, TooLarge
from service.terms.block import Monomial, Piece, Products, TermBlock
from service.terms.numeric import Numeric
from service.terms.survey import Survey, TrainingRows
from solvers import Floats, Indices

# Up to this many vectors change basis in exact arithmetic. More are a covariance root, whose
# own rounding is as large as what floating point adds.
_EXACT_VECTORS = 16
# A term must stay finite when summed over any number of rows.
_LARGEST_POWER_OF_TEN = 290


@dataclass(frozen=True, eq=False)
class Polynomial(Numeric):
    """Its terms are the numbers, then products of those at `positions`, imputed and centred."""

    positions: Indices
    degree: int
    interaction_only: bool
    fills: Floats
    centres: Floats

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        if not survey.raised:
            return []
        choices, (numbers, selected) = survey.choices, survey.straight
        positions = np.flatnonzero([name in survey.raised for name in numbers])
        names = [numbers[position] for position in positions]
        surveyed = [survey.positions[name] for name in names]
        low, high = survey.low[surveyed], survey.high[surveyed]
        _check_count(len(names), survey)
        _check_overflow(names, np.fmax(-low, high), survey)
        fills = survey.rows.means(names)
        centres = _rounded(fills, high - low) if choices.centre_powers else np.zeros(len(names))
        degree, only = choices.degree, choices.interaction_only
        return [cls(numbers, positions, degree, only, fills, centres, selected=selected)]

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.products)

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return [*self.numbers, *map(self._name, self.products)]

    def features(self) -> list[tuple[str, ...]]:
        factors = (dict.fromkeys(self.numbers[i] for i in product) for product in self.products)
        return [*super().features(), *map(tuple, factors)]

    def formula(self, weights: Floats, means: Floats) -> Sequence[Piece]:
        count = len(self.numbers)
        fills, shifts = means[:count].copy(), np.zeros(count)
        fills[self.positions], shifts[self.positions] = self.fills, self.centres
        return [
            Products(self.numbers, fills, shifts, [*zip(range(count)), *self.products], weights)
        ]

    def imputes(self, columns: Mapping[str, Column]) -> bool:
        return any(column.missing for column in columns.values())

    def with_fills_from(self, rows: TrainingRows) -> Self:
        return replace(self, fills=rows.means([self.numbers[i] for i in self.positions]))

    def extended(self, rows: TrainingRows, share: float) -> Self:
        change = self.with_fills_from(rows).fills - self.fills
        return replace(self, fills=self.fills + share * change)

    @property
    def centred(self) -> bool:
        return bool(self.centres.any())

    def uncentred(self) -> Self:
        return replace(self, centres=np.zeros_like(self.centres))

    @cached_property
    def products(self) -> list[Monomial]:
        """Gives the products, in the order of scikit-learn's `PolynomialFeatures`."""
        choose = combinations if self.interaction_only else combinations_with_replacement
        positions = self.positions.tolist()
        top = min(self.degree, len(positions)) if self.interaction_only else self.degree
        return [product for size in range(2, top + 1) for product in choose(positions, size)]

    @cached_property
    def _places(self) -> dict[Monomial, int]:
        """Says where each monomial stands among the terms; the constant is just before them."""
        linear = {(position,): position for position in self.positions.tolist()}
        products = {product: i for i, product in enumerate(self.products, len(self.numbers))}
        return {(): -1, **linear, **products}

    @cached_property
    def _stages(self) -> list[tuple[Indices, Indices]]:
        """Lists, for each degree from 2, the two earlier terms whose product makes each term."""
        pairs: dict[int, list[tuple[int, int]]] = {}
        for product in self.products:
            pairs.setdefault(len(product), []).append((self._places[product[:-1]], product[-1]))
        return [(both[:, 0], both[:, 1]) for both in map(np.array, pairs.values())]

    def _name(self, product: Monomial) -> str:
        powers = Counter(product).items()
        return "*".join(self.numbers[i] + (f"^{n}" if n > 1 else "") for i, n in powers)

    def expand(self, numbers: Floats) -> Floats:
        numbers = super().expand(numbers)
        terms, start = np.empty((len(numbers), self.width), numbers.dtype, "F"), len(self.numbers)
        terms[:, :start] = numbers
        chosen = numbers[:, self.positions]
        terms[:, self.positions] = np.where(np.isnan(chosen), self.fills, chosen) - self.centres
        with np.errstate(over="ignore", invalid="ignore"):
            for left, right in self._stages:
                np.multiply(terms[:, left], terms[:, right], terms[:, start : start + len(left)])
                start += len(left)
        return terms

    def raw_units(self, values: Floats) -> Floats:
        """Rewrites Σ b·Π(x − c)ᵏ as Σ a·Πxᵏ, by the binomial theorem, one number at a time."""
        if not self.centred:
            return values
        rows = [place + 1 for place in self._places.values()]
        exact = values[0].size <= _EXACT_VECTORS and bool(np.isfinite(values[rows]).all())
        number = Fraction if exact else float
        result = np.array(values, dtype=float)
        work = {
            monomial: np.frompyfunc(Fraction, 1, 1)(result[row]) if exact else result[row]
            for monomial, row in zip(self._places, rows, strict=True)
        }
        holders: dict[int, list[Monomial]] = {}
        for monomial in self._places:
            for factor in set(monomial):
                holders.setdefault(factor, []).append(monomial)
        for factor, centre in zip(self.positions.tolist(), self.centres.tolist(), strict=True):
            # Low degrees come first, so each is read before the higher ones add to it.
            for monomial in holders[factor] if centre else ():
                first, power = monomial.index(factor), monomial.count(factor)
                for lost in range(1, power + 1):
                    lower = monomial[:first] + monomial[first + lost :]
                    scale = number(comb(power, lost) * Fraction(-centre) ** lost)
                    work[lower] = work[lower] + work[monomial] * scale
        result[rows] = np.array(list(work.values()), dtype=float)
        return result


def _check_count(numbers: int, survey: Survey) -> None:
    choices, most, total = survey.choices, survey.limits.max_polynomial_terms, 0
    for size in range(2, choices.degree + 1):
        added = comb(numbers if choices.interaction_only else numbers + size - 1, size)
        if not added:
            return
        if (total := total + added) > most:
            detail = (
                f"Degree {choices.degree} on {numbers:,} number columns makes over {most:,} terms. "
                "Lower the degree, name fewer `features`, or raise RIATA_MAX_POLYNOMIAL_TERMS."
            )
            raise TooLarge("too_many_terms", detail)


def _check_overflow(names: list[str], sizes: Floats, survey: Survey) -> None:
    digits, degree = np.log10(np.fmax(sizes, 1.0)), survey.choices.degree
    highest = np.sort(digits)[-degree:].sum() if survey.choices.interaction_only else None
    if (highest or digits.max() * degree) > _LARGEST_POWER_OF_TEN:
        name = names[digits.argmax()]
        detail = f'Powers of column "{name}" overflow. Lower the degree, or rescale the column.'
        raise Invalid("polynomial_overflow", detail, name)


def _rounded(means: Floats, spans: Floats) -> Floats:
    """Numbers near the means with so few bits that subtracting them rounds nothing."""
    grain = np.ldexp(1.0, np.frexp(spans)[1] - 5)
    return np.where(spans > 0, np.round(means / grain) * grain, means)
