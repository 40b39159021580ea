"""A model as arithmetic on raw columns, from which every export is written."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from api_schemas.datasets import Column
from service.serving.predictor import Predictor
from service.tables.encoding.categories import Category
from service.tables.encoding.polynomial import Polynomial
from service.tables.reading.scalars import sentinels
from solvers.arrays import Floats

_WHOLE = re.compile(r"0|-?[1-9]\d*")


@dataclass(frozen=True)
class Number:
    """`(value, or else fill) − shift`. A boolean is 0 or 1, and a date is days since 1970."""

    column: Column
    fill: float
    shift: float

    @property
    def missing_words(self) -> list[str]:
        return sorted({"", *(self.column.na_values or ())})

    @property
    def missing_numbers(self) -> list[float]:
        """Such as −999."""
        return sentinels(self.column.na_values or [])

    @property
    def spellings(self) -> dict[str, float]:
        """Of a boolean, where the training data used words."""
        labels = enumerate(self.column.labels or ()) if self.column.type == "boolean" else ()
        return {word: float(value) for value, word in labels if isinstance(word, str)}


@dataclass(frozen=True)
class Lookup:
    """A category adds `effects[rows[value]]`, or `effects[0]` for a value that is not listed."""

    column: str
    numeric: bool
    rows: dict[Any, int]
    missing_row: int
    effects: Floats  # (1 + levels, outputs)


@dataclass(frozen=True)
class Formula:
    """`base + Σ weights·(Π numbers − centre) + Σ lookups + offset`, for each output."""

    predictor: Predictor
    numbers: list[Number]
    polynomial: Polynomial | None
    terms: list[tuple[int, ...]]  # each is the places of its factors among the numbers
    centres: Floats  # (terms,)
    weights: Floats  # (terms, outputs)
    lookups: list[Lookup]
    base: Floats


def formula_of(predictor: Predictor) -> Formula:
    encoding, linear = predictor.encoding, predictor.linear
    column_of = {column.name: column for column in encoding.inputs}
    count, polynomial = len(encoding.numeric), encoding.polynomial
    fills, shifts = predictor.means[:count].copy(), np.zeros(count)
    if polynomial:
        fills[polynomial.positions] = polynomial.fills
        shifts[polynomial.positions] = polynomial.centres
    numbers = zip(encoding.numeric, fills.tolist(), shifts.tolist(), strict=True)
    terms = [*((place,) for place in range(count)), *(polynomial.products if polynomial else ())]
    categories = zip(encoding.factors, linear.level_effects, strict=True)
    return Formula(
        predictor,
        [Number(column_of[name], fill, shift) for name, fill, shift in numbers],
        polynomial,
        terms,
        np.pad(linear.centre, (0, len(terms) - len(linear.centre))),
        linear.weights[: len(terms)],
        [_lookup(category, column_of[category.column], rows) for category, rows in categories],
        linear.base,
    )


def _lookup(category: Category, column: Column, effects: Floats) -> Lookup:
    rows = {level: code + 1 for level, code in category.code_of.items()}
    missing_row, numeric, words = rows.pop(None, 0), column.type == "number", column.na_values or []
    blanks: list[Any] = sentinels(words) if numeric else ["", *words]
    rows |= {blank: missing_row for blank in blanks if blank not in rows}
    if not numeric:
        # To `/predict`, 20.0 is the level "20". A float column elsewhere spells it with the point.
        whole = {f"{level}.0": row for level, row in rows.items() if _WHOLE.fullmatch(level)}
        rows |= {level: row for level, row in whole.items() if level not in rows}
    return Lookup(category.column, numeric, rows, missing_row, effects)
