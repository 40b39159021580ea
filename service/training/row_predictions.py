"""Predicts rows of a model's own table, with the model itself or with refits that omit them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from api_schemas.specs import Gam
from service.model.batches import Batch, loaders
from service.training.additive import additive_out_of_fold
from service.training.data import TrainingData
from service.training.fitted import Fitted
from service.training.selection import narrowed
from solvers import Floats, Indices, Mask, Validation, out_of_fold


class RowPredictions(NamedTuple):
    """Pairs the truth with the model's scores. Both have the shape (rows, outputs)."""

    actual: Floats  # It is in the target's own units. An unknown label is NaN.
    scores: Floats  # They are on the fitted scale, with any offset added.
    weights: Floats | None
    places: Indices  # They count the table's rows from 0.
    events: Floats | None = None  # Cox has them.


def predict_rows(fitted: Fitted, rows: Mask) -> RowPredictions:
    scores = np.concatenate([scores for _, scores in scored_batches(fitted, rows)])
    return with_truth(fitted.data, rows, scores)


def cross_val_predict(fitted: Fitted) -> RowPredictions:
    """Predicts the training rows out of fold. The earliest span of time is never validated."""
    data, scores = fitted.data, held_out_scores(fitted)
    validated = ~np.isnan(scores[:, 0])
    rows, scores = narrowed(data.selection.train, validated), scores[validated]
    if (offsets := data.offsets(rows)) is not None:
        scores += offsets
    return with_truth(data, rows, scores)


def held_out_scores(fitted: Fitted, chosen: Mask | None = None, folds: Validation = None) -> Floats:
    """Scores each chosen training row with a refit that did not see it. Offsets are left out."""
    data, folds = fitted.data, folds or fitted.data.validation_or_default
    if isinstance(data.spec, Gam):
        scores = fitted.fit.held_out
        if scores is None or folds is not data.validation_or_default:
            scores = additive_out_of_fold(data, folds)
        return scores if chosen is None else scores[chosen]
    with data.solving():
        scores = out_of_fold(data.rows, data.config, fitted.fit, folds, chosen)
    if (
        data.target.family
        or data.classes is None
        or not data.spec.fit_intercept
        or data.fold_count(folds) < data.rows.count
    ):
        return scores
    return _without_tilt(data, scores, slice(None) if chosen is None else chosen)


def scored_batches(fitted: Fitted, rows: Mask, cells: int = 0) -> Iterator[tuple[Batch, Floats]]:
    """Yields batches with their scores. `cells` is the memory that the caller adds to a row."""
    predictor = fitted.predictor
    for load in loaders(predictor, fitted.data.table, rows, actual=True, weighted=True):
        for batch in load().split(predictor.cells + cells):
            yield batch, predictor.scores(batch.inputs, batch.offsets)


def with_truth(data: TrainingData, rows: Mask, scores: Floats) -> RowPredictions:
    target = data.target
    if target.levels is None:
        actual = np.column_stack([data.column(name, rows) for name in target.names])
    else:
        classes = target.levels.codes(data.table.column(target.names[0]))[rows]
        actual = np.where(classes[:, None] < 0, np.nan, target.encode_classes(classes))
    weights = data.column(target.weight, rows) if target.weight else None
    events = data.column(target.event, rows) if target.event else None
    return RowPredictions(actual, scores, weights, np.flatnonzero(rows), events)


def _without_tilt(data: TrainingData, scores: Floats, chosen: Mask | slice) -> Floats:
    """Undoes the tilt of the intercept against the class of the one row that is left out.

    Under a strong penalty the tilt would outweigh the features, and give an AUC of 0.
    """
    assert data.classes is not None
    weights = np.ones(data.rows.count) if data.weights is None else data.weights
    weights = weights / weights.max()
    if data.class_weights is not None:
        weights *= (data.class_weights / data.class_weights.max())[data.classes]
    totals = np.bincount(data.classes, weights)
    classes, weights, rates = data.classes[chosen], weights[chosen], totals / totals.sum()
    with np.errstate(divide="ignore"):
        tilts = np.nan_to_num(2 * weights / (totals.sum() - weights), posinf=0.0)
    if scores.shape[1] == 1:
        scores[:, 0] += tilts * (classes - rates[1])
    else:
        scores -= np.outer(tilts, rates)
        scores[np.arange(len(scores)), classes] += tilts
    return scores.round(12, out=scores)  # Else rounding would rank the rows of a constant model.
