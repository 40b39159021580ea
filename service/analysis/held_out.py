"""Sets a model's predictions beside the actual values of its holdout or its training rows."""

from dataclasses import dataclass

import numpy as np

from api_schemas.metrics import RegressionMetrics
from api_schemas.plots import RowChoice
from service.errors import Invalid
from service.model.metrics import Errors
from service.training.classification import held_out_scores
from service.training.fitted import Fitted
from service.training.row_predictions import random_mask, scored_batches
from service.training.selection import narrowed
from service.training.uncertainty import held_out_predictions, targets
from solvers import Floats, Indices, Mask

_MOST_ROWS = 100_000
_NAMES = {"holdout": "holdout rows", "cv": "cross-validated rows", "train": "training rows"}


@dataclass(frozen=True)
class Predicted:
    """The values have the shape (rows, outputs), are on the fitted scale and include any offset."""

    actual: Floats
    predicted: Floats
    weights: Floats | None
    name: str
    count: int  # how many rows these were sampled from
    places: Indices  # the rows' positions in the table, from 0

    @property
    def classes(self) -> Indices:
        """A classifier's actual classes are numbered from 0, or −1 if training never saw them."""
        if self.actual.shape[1] == 1:
            return np.nan_to_num((self.actual[:, 0] + 1) / 2, nan=-1).astype(int)
        return np.where(np.isnan(self.actual[:, 0]), -1, self.actual.argmax(axis=1))


def predict_rows(fitted: Fitted, rows: RowChoice) -> Predicted:
    data = fitted.data
    mask = data.selection.holdout if rows == "holdout" else data.selection.train
    if mask is None:
        detail = "This model has no holdout. Ask for `rows=cv`, or train it with `holdout`."
        raise Invalid("plot_not_applicable", detail)
    if rows == "cv":
        mask, actual, predicted = _by_the_folds(fitted)
        count = len(actual)
    else:
        count = int(np.count_nonzero(mask))
        mask = narrowed(mask, random_mask(count, _MOST_ROWS))
        actual, predicted = _by_the_model(fitted, mask)
    weights = data.table.column(data.spec.weight).to_numpy()[mask] if data.spec.weight else None
    return Predicted(actual, predicted, weights, _NAMES[rows], count, np.flatnonzero(mask))


def regression_metrics(actual: Floats, guess: Floats, weights: Floats | None) -> RegressionMetrics:
    """Computes R², MSE and the rest as `/score` does, for predictions that are in memory."""
    errors = Errors()
    with np.errstate(all="ignore"):
        errors.add(actual, guess, np.ones(len(actual)) if weights is None else weights)
        return errors.metrics(0)


def _by_the_folds(fitted: Fitted) -> tuple[Mask, Floats, Floats]:
    data = fitted.data
    predicted = (held_out_predictions if data.target.classes is None else held_out_scores)(fitted)
    validated = ~np.isnan(predicted[:, 0])  # The earliest span of time never is.
    mask, offset = narrowed(data.selection.train, validated), data.target.offset
    shift = data.table.column(offset).to_numpy()[mask, None] if offset else 0.0
    return mask, targets(data)[validated] + shift, predicted[validated] + shift


def _by_the_model(fitted: Fitted, mask: Mask) -> tuple[Floats, Floats]:
    target, actual, predicted = fitted.data.target, [], []
    for batch, scores in scored_batches(fitted, mask):
        assert batch.actual is not None
        if target.classes is None:
            actual.append(target.forward(target.values(batch.actual)))
        else:
            classes = target.class_indices(batch.actual)
            actual.append(np.where(classes[:, None] < 0, np.nan, target.signs(classes)))
        predicted.append(scores)
    return np.concatenate(actual), np.concatenate(predicted)
