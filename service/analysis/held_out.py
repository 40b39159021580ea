"""Sets a model's predictions beside the actual values of its holdout or its training rows."""

from dataclasses import dataclass

import numpy as np

from api_schemas.metrics import RegressionMetrics
from api_schemas.plots import RowChoice
from service.errors import Invalid
from service.model.metrics import Errors
from service.terms.survey import sample_of
from service.training.fitted import Fitted
from service.training.row_predictions import cross_val_predict, predict_rows
from solvers import Floats, Indices

_MOST_ROWS, _GROUPS, _ROWS_A_GROUP = 100_000, 10, 15
_NAMES = {"holdout": "holdout rows", "cv": "cross-validated rows", "train": "training rows"}


@dataclass(frozen=True)
class Predicted:
    """Some rows' targets and predictions. The first three arrays are (rows, outputs)."""

    actual: Floats  # in the target's own units; a row's class is positive, and NaN if unknown
    scores: Floats  # on the fitted scale, with any offset
    predicted: Floats  # in the target's own units
    weights: Floats | None
    places: Indices  # the rows' positions in the table, from 0
    events: Floats | None  # Cox has them.
    name: str
    count: int  # how many rows these were sampled from

    @property
    def relative_weights(self) -> Floats:
        """These are the rows' weights, scaled to add up to 1."""
        weights = np.ones(len(self.scores)) if self.weights is None else self.weights
        return (scaled := weights / weights.max()) / scaled.sum()

    @property
    def classes(self) -> Indices:
        """A classifier's actual classes are numbered from 0, or −1 if training never saw them."""
        if self.actual.shape[1] == 1:
            return np.where(np.isnan(self.actual[:, 0]), -1, self.actual[:, 0] > 0)
        return np.where(np.isnan(self.actual[:, 0]), -1, self.actual.argmax(axis=1))


def predicted_rows(fitted: Fitted, rows: RowChoice) -> Predicted:
    data = fitted.data
    mask = data.selection.holdout if rows == "holdout" else data.selection.train
    if mask is None:
        detail = "This model has no holdout. Ask for `rows=cv`, or train it with `holdout`."
        raise Invalid("plot_not_applicable", detail)
    if rows == "cv":
        actual, scores, weights, places, events = cross_val_predict(fitted)
        count = len(actual)
    else:
        count = int(np.count_nonzero(mask))
        sampled = sample_of(mask, _MOST_ROWS)
        actual, scores, weights, places, events = predict_rows(fitted, sampled)
    predicted = data.target.backward(scores)
    return Predicted(actual, scores, predicted, weights, places, events, _NAMES[rows], count)


def quantile_groups(values: Floats, weights: Floats, most: int = _GROUPS) -> Indices:
    """Numbers groups of about equal weight from the least values up. Ties stay together."""
    count = np.clip(len(values) // _ROWS_A_GROUP, 2, most)
    places = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(places, weights)
    groups = (totals.cumsum() - totals / 2) / totals.sum() * count
    return np.unique(groups.astype(int), return_inverse=True)[1][places]


def regression_metrics(actual: Floats, guess: Floats, weights: Floats | None) -> RegressionMetrics:
    """Computes R², MSE and the rest as `/score` does, for predictions that are in memory."""
    errors = Errors()
    with np.errstate(all="ignore"):
        errors.add(actual, guess, np.ones(len(actual)) if weights is None else weights)
        return errors.metrics(0)
