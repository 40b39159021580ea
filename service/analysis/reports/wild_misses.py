"""Finds the few unseen rows that make most of a regression's error, where there are such."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from service.analysis.held_out import Predicted
from service.analysis.model_analysis import ModelAnalysis
from service.errors import Invalid, TooLarge
from service.training.diagnosis.misses import dominant_rows
from service.training.row_predictions import RowPredictions


@dataclass(frozen=True)
class WildMisses:
    sentence: str
    rows: list[tuple[int, float, float]]  # the row's number, its target and its prediction


def wild_misses(analysis: ModelAnalysis) -> list[WildMisses]:
    """The holdout's misses come before those of cross-validation."""
    if analysis.is_classifier or analysis.data.target.is_survival:
        return []
    unseen = []
    if analysis.data.selection.holdout is not None:
        unseen.append(analysis.holdout)
    with suppress(Invalid, TooLarge):  # The omitted plots say why.
        unseen.append(analysis.cross_validated)
    return [found for rows in unseen if (found := _among(analysis, rows))]


def _among(analysis: ModelAnalysis, rows: Predicted) -> WildMisses | None:
    actual, predicted = rows.actual, rows.predicted
    pairs = RowPredictions(actual, rows.scores, rows.weights, rows.places)
    if not (found := dominant_rows(analysis.data.target, pairs, rows.name)):
        return None
    worst = found.positions
    outputs = np.abs(actual[worst] - predicted[worst]).argmax(axis=1)
    columns = rows.places[worst] + 1, actual[worst, outputs], predicted[worst, outputs]
    return WildMisses(
        found.sentence, list(zip(*(column.tolist() for column in columns), strict=True))
    )
