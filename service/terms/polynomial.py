"""Powers and products of number columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from math import comb

import numpy as np

from solvers import Floats, Indices

# The positions of its factors among the dense inputs, ascending: (0, 0, 2) is x₀²·x₂.
Monomial = tuple[int, ...]

# Up to this many vectors change basis in exact arithmetic. More are a covariance root, whose
# own rounding is as large as what floating point adds.
_EXACT_VECTORS = 16


@dataclass(frozen=True)
class Polynomial:
    """Expands the inputs at `positions`: each is imputed, less its centre, then multiplied out."""

    width: int  # of all the dense inputs, which come before the products
    positions: Indices
    degree: int
    interaction_only: bool
    fills: Floats
    centres: Floats

    @cached_property
    def products(self) -> list[Monomial]:
        """In the order of scikit-learn's `PolynomialFeatures`."""
        choose = combinations if self.interaction_only else combinations_with_replacement
        positions = self.positions.tolist()
        top = min(self.degree, len(positions)) if self.interaction_only else self.degree
        return [product for size in range(2, top + 1) for product in choose(positions, size)]

    @cached_property
    def _places(self) -> dict[Monomial, int]:
        """Where each monomial stands among the terms; the constant is just before them."""
        linear = {(position,): position for position in self.positions.tolist()}
        return {(): -1, **linear, **{m: self.width + i for i, m in enumerate(self.products)}}

    @cached_property
    def stages(self) -> list[tuple[Indices, Indices]]:
        """For each degree from 2, the two earlier terms whose product is each of its terms."""
        pairs: dict[int, list[tuple[int, int]]] = {}
        for product in self.products:
            pairs.setdefault(len(product), []).append((self._places[product[:-1]], product[-1]))
        return [(both[:, 0], both[:, 1]) for both in map(np.array, pairs.values())]

    def names(self, inputs: Sequence[str]) -> list[str]:
        return [
            "*".join(
                inputs[factor] + (f"^{power}" if power > 1 else "")
                for factor, power in Counter(product).items()
            )
            for product in self.products
        ]

    def expand(self, numbers: Floats) -> Floats:
        terms = np.empty((len(numbers), self.width + len(self.products)), numbers.dtype, "F")
        terms[:, : self.width] = numbers
        chosen = numbers[:, self.positions]
        terms[:, self.positions] = np.where(np.isnan(chosen), self.fills, chosen) - self.centres
        start = self.width
        with np.errstate(over="ignore", invalid="ignore"):
            for left, right in self.stages:
                np.multiply(terms[:, left], terms[:, right], terms[:, start : start + len(left)])
                start += len(left)
        return terms

    def raw_units(self, values: Floats) -> Floats:
        """Rewrite Σ b·Π(x − c)ᵏ as Σ a·Πxᵏ, by the binomial theorem, one input at a time.

        `values` has a row for the intercept and then one a term.
        """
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
                    share = number(comb(power, lost) * Fraction(-centre) ** lost)
                    work[lower] = work[lower] + work[monomial] * share
        result[rows] = np.array(list(work.values()), dtype=float)
        return result


def count_products(inputs: int, degree: int, interaction_only: bool, limit: int) -> int:
    """How many products an expansion adds, counted no further than just past `limit`."""
    total = 0
    for size in range(2, degree + 1):
        added = comb(inputs if interaction_only else inputs + size - 1, size)
        total += added
        if not added or total > limit:
            break
    return total


def round_centres(means: Floats, spans: Floats) -> Floats:
    """Numbers near the means with so few bits that subtracting them rounds nothing."""
    grain = np.ldexp(1.0, np.frexp(spans)[1] - 5)
    return np.where(spans > 0, np.round(means / grain) * grain, means)
