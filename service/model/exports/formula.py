"""A model as arithmetic on raw columns, from which every export is written.

A format needs to know only five things: how to read a `Number`, how to read a `Lookup`, how to
evaluate a `Piecewise`, how to undo each `Link`, and how to finish a `Classifier`.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

import numpy as np

from api_schemas.datasets import Column
from service.model.calibration import Calibration
from service.model.decision import DecisionRule
from service.model.exports.levels import Levels
from service.model.exports.spellings import Spelling, spelling_of
from service.model.predictor import Predictor
from service.terms.axes import DateAxis, LevelAxis, Segments
from service.terms.block import LevelEffects, Monomial, Products
from service.terms.categorical import Category
from service.terms.piecewise import Piecewise
from solvers import Floats, Indices

Link = Literal["log", "log1p"] | None

# On an axis, this stands for a missing number, since NaN and NULL stand for an unreadable one.
MISSING = -1.2345e300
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
    """Each output's score is `base + Σ weights·(Π numbers − centre) + Σ lookups + Σ piecewise`.

    An offset is added to that, and an exposure adds its logarithm.
    """

    columns: list[Column]  # in the order of a row sent as an array
    outputs: list[str]
    numbers: list[Number]
    terms: list[Monomial]  # in order of degree
    centres: Floats  # (terms,)
    weights: Floats  # (terms, outputs)
    lookups: list[Lookup]
    piecewise: list[Piecewise]
    offset: Number | None
    exposure: Number | None
    base: Floats
    link: Link  # a prediction is the inverse of this at the score
    classifier: Classifier | None

    @cached_property
    def column_of(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def zoned_dates(self) -> list[str]:
        """The dates whose parts need each cell's offset from UTC, in the order of `columns`."""
        axes = (axis for piece in self.piecewise for axis in piece.axes)
        zoned = {
            axis.column for axis in axes if isinstance(axis, DateAxis) and axis.clock == "zoned"
        }
        return [name for name in self.column_of if name in zoned]

    def axis_number(self, axis: Segments | DateAxis) -> Number:
        return _number(self.column_of[axis.column], MISSING)

    def code_lookup(self, axis: LevelAxis) -> Lookup:
        """A lookup whose effect is the level's code, or −1 for an unseen level."""
        codes = np.arange(-1.0, len(axis.category.levels))[:, None]
        return _lookup(axis.category, self.column_of[axis.column], codes)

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
    names, fills, shifts, terms, weights = next(
        each for each in pieces if isinstance(each, Products)
    )
    numbers = zip(names, fills.tolist(), shifts.tolist(), strict=True)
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
        piecewise=[each for each in pieces if isinstance(each, Piecewise)],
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
