"""A model as arithmetic on raw columns, from which every export is written.

A format needs to know only four things: how to read a `Number`, how to read a `Lookup`, how to
undo each `Link`, and how to finish a `Classifier`.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import numpy as np

from api_schemas.datasets import Column
from service.model.calibration import Calibration
from service.model.decision import DecisionRule
from service.model.exports.levels import Levels
from service.model.exports.spellings import Spelling, spelling_of
from service.model.predictor import Predictor
from service.terms.block import LevelEffects, Monomial, Products
from service.terms.categorical import Category
from solvers import Floats, Indices

Link = Literal["log", "log1p"] | None

# A probability that equals the threshold reaches it, whichever way a runtime's rounding falls.
_THRESHOLD_SLACK = 1e-12
_CERTAIN = 1e5  # stands for the infinite log odds of a threshold of 0


@dataclass(frozen=True)
class Number:
    """`(value, or else fill) − shift`. A boolean is 0 or 1, and a date is days since 1970."""

    column: Column
    spelling: Spelling
    fill: float | None  # None where a missing value cannot be predicted
    shift: float = 0.0


@dataclass(frozen=True)
class Lookup:
    """A category adds `effects[rows[value]]`, or `effects[0]` for a value that is not listed."""

    column: Column
    spelling: Spelling
    rows: dict[Any, int]
    missing_row: int
    effects: Floats  # (1 + levels, outputs)
    levels: Levels | None  # None where the levels are numbers


@dataclass(frozen=True)
class Logits:
    """`slope·score + shift` for each class. The lone score s of two classes stands for (−s, s)."""

    slope: float
    shifts: Floats


@dataclass(frozen=True)
class Classifier:
    classes: list[Any]
    probability: Logits  # their softmax gives the probabilities
    label: Logits  # the first of the highest gives the label


@dataclass(frozen=True)
class Formula:
    """Each output's score is `base + Σ weights·(Π numbers − centre) + Σ lookups + offset`.

    An exposure adds its logarithm.
    """

    columns: list[Column]  # in the order of a row sent as an array
    outputs: list[str]
    numbers: list[Number]
    terms: list[Monomial]  # in order of degree
    centres: Floats  # (terms,)
    weights: Floats  # (terms, outputs)
    lookups: list[Lookup]
    offset: Number | None
    exposure: Number | None
    base: Floats
    link: Link  # a prediction is the inverse of this at the score
    classifier: Classifier | None

    def by_degree(self) -> list[Indices]:
        """The terms as one (terms, degree) array of positions among the numbers for each degree."""
        return [np.array(list(terms)) for _, terms in groupby(self.terms, len)]


def formula_of(predictor: Predictor, calibration: Calibration | None) -> Formula:
    encoding, target, linear = predictor.encoding, predictor.target, predictor.linear
    column_of = {column.name: column for column in predictor.required}
    pieces = [
        piece
        for block, span in zip(encoding.blocks, encoding.block_spans, strict=True)
        for piece in block.formula(linear.weights[span], linear.means[span])
    ]
    fills, shifts, terms, weights = next(each for each in pieces if isinstance(each, Products))
    numbers = zip(encoding.numeric, fills.tolist(), shifts.tolist(), strict=True)
    categories = [each for each in pieces if isinstance(each, LevelEffects)]
    classifier = None
    if target.classes and calibration and predictor.decision:
        probability = Logits(float(calibration["slope"]), calibration["shifts"])
        label = _label_logits(predictor.decision, probability)
        if target.family:  # The same label, from logits on the scale of the scores and the offset.
            label = Logits(1.0, label.shifts / label.slope)
        classifier = Classifier(target.classes, probability, label)
    return Formula(
        columns=predictor.required,
        outputs=target.outputs,
        numbers=[_number(column_of[name], fill, shift) for name, fill, shift in numbers],
        terms=terms,
        centres=np.pad(linear.centre, (0, len(terms) - len(linear.centre))),
        weights=weights,
        lookups=[_lookup(each, column_of[each.column], effects) for each, effects in categories],
        offset=_number(column_of[target.offset], None) if target.offset else None,
        base=linear.base,
        exposure=_number(column_of[target.exposure], None) if target.exposure else None,
        link="log" if target.link == "log" else target.transform,
        classifier=classifier,
    )


def folded_in(logits: Logits, weights: Floats, base: Floats) -> tuple[Floats, Floats]:
    """The weights and base whose scores are these logits, up to what every class shares."""
    shifts = np.diff(logits.shifts) / 2 if len(base) == 1 else logits.shifts
    return logits.slope * weights, logits.slope * base + shifts


def _number(column: Column, fill: float | None, shift: float = 0.0) -> Number:
    return Number(column, spelling_of(column), fill, shift)


def _lookup(category: Category, column: Column, effects: Floats) -> Lookup:
    rows = {level: code + 1 for level, code in category.code_of.items()}
    missing_row, spelling, levels = rows.pop(None, 0), spelling_of(column), None
    if column.type != "number":
        levels = Levels(rows, dict.fromkeys(spelling.missing_words, missing_row))
    blanks = spelling.missing_words if levels else spelling.missing_numbers
    rows = rows | dict.fromkeys(blanks, missing_row)
    return Lookup(column, spelling, rows, missing_row, effects, levels)


def _label_logits(rule: DecisionRule, probability: Logits) -> Logits:
    """Every rule comes down to the highest of some logits."""
    slope, shifts = probability.slope, probability.shifts.copy()
    if rule.threshold == 0:
        return Logits(slope, shifts + _CERTAIN * np.eye(2)[rule.positive])
    if rule.threshold is not None:
        # Past odds of 2⁵³, a probability rounds to 1.
        odds = rule.threshold / max(1 - rule.threshold, 2.0**-53)
        shifts[rule.positive] += _THRESHOLD_SLACK - np.log(odds)
    elif rule.by_scores:
        slope, shifts = 1.0, np.zeros_like(shifts)
    elif rule.class_weights is not None:
        shifts += np.log(np.maximum(rule.class_weights, np.finfo(float).tiny))
    return Logits(slope, shifts)
