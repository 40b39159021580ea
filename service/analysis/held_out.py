"""Predictions beside the truth: for the holdout, the folds or the training rows."""

from dataclasses import dataclass

import numpy as np

from api_schemas.plots import RowChoice
from service.errors import Invalid
from service.terms import survey
from service.training.classification import held_out_scores
from service.training.fitted import Fitted
from service.training.row_predictions import random_mask
from service.training.selection import narrowed
from service.training.uncertainty import held_out_predictions, targets
from solvers import Floats, Indices, Mask

_MOST_ROWS, _CELLS_AT_ONCE = 100_000, 2**22
_NAMES = {
    "holdout": "holdout rows",
    "cv": "cross-validated rows",
    "train": "training rows",
}


@dataclass(frozen=True)
class Predicted:
    """Of shape (rows, outputs), on the fitted scale, with any offset added back."""

    actual: Floats
    predicted: Floats
    weights: Floats | None
    name: str
    count: int  # the rows that these stand for
    places: Indices  # in the table, from 0

    @property
    def classes(self) -> Indices:
        """A classifier's actual classes; −1 for one that training never saw."""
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
        predict = held_out_predictions if data.target.classes is None else held_out_scores
        actual, predicted = targets(data), predict(fitted)
        validated = ~np.isnan(predicted[:, 0])  # the earliest span of time never is
        mask, actual, predicted = narrowed(mask, validated), actual[validated], predicted[validated]
        count = len(actual)
    else:
        count = int(np.count_nonzero(mask))
        mask = narrowed(mask, random_mask(count, _MOST_ROWS))
        actual, predicted = _by_the_model(fitted, mask)
    offsets, weights = (
        None if name is None else data.table.column(name).to_numpy()[mask]
        for name in (data.target.offset, data.target.weight)
    )
    shift = 0.0 if offsets is None else offsets[:, None]
    places = np.flatnonzero(mask)
    return Predicted(actual + shift, predicted + shift, weights, _NAMES[rows], count, places)


def _by_the_model(fitted: Fitted, mask: Mask) -> tuple[Floats, Floats]:
    predictor, target = fitted.predictor, fitted.data.target
    step = max(_CELLS_AT_ONCE // predictor.cells, 1)
    actual, predicted = [], []
    for part, _, keep in survey.shares(fitted.data.table, mask):
        rows, inputs = np.flatnonzero(keep), predictor.encoding.read(part)
        frame = part.load(target.columns)[rows]
        values = target.encode(frame)
        if target.classes is not None:
            values[target.class_indices(frame) < 0] = np.nan
        actual.append(values)
        for start in range(0, len(rows), step):
            predicted.append(predictor.scores(inputs.take(rows[start : start + step])))
    return np.concatenate(actual), np.concatenate(predicted)
