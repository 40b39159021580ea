"""Warns of what a regression's metrics hide: a few wild misses, and totals that are off."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from api_schemas.models import ModelMetrics
from api_schemas.notices import Notice
from service.terms.survey import sample_of
from service.terms.target import Target
from service.training.fitted import Fitted
from service.training.row_predictions import RowPredictions, cross_val_predict, predict_rows
from service.wording import joined
from solvers import Indices

_HANDFUL, _FEWEST_ROWS = 5, 20
_WILD = 25  # times the mean squared error of the other rows
_WORTH_NAMING, _MOST = 0.02, 0.5  # of the whole error
_ROUNDING = 1e-18  # of the targets' squares
_UNEVEN_FOLDS = 0.25  # the standard error of the folds' errors, over their mean
_ROWS_FOR_TOTALS, _TOTALS_APART = 50_000, 0.05


class Dominant(NamedTuple):
    positions: Indices  # the worst first
    sentence: str


def dominant_rows(target: Target, rows: RowPredictions, where: str) -> Dominant | None:
    """Finds a handful of wild misses that make most of a regression's loss, if there are such."""
    actual, weights, family = rows.actual, rows.weights, target.family
    if len(actual) < _FEWEST_ROWS:
        return None
    if family:  # The squares of these misses are the unit deviances.
        misses = np.sqrt(family.unit_deviance(actual, rows.scores))[:, None]
    else:
        misses = actual - target.backward(rows.scores)
    misses = np.nan_to_num(misses / (np.abs(actual).max() or 1.0)).clip(-1e100, 1e100)
    squares = np.square(misses).sum(axis=1) * (1.0 if weights is None else weights / weights.max())
    most = min(_HANDFUL, len(squares) // 10)
    others, worst = np.split(np.argpartition(squares, -most), [-most])
    least = max(_WILD * squares[others].mean(), _WORTH_NAMING * squares.sum(), _ROUNDING)
    worst = worst[squares[worst] > least]
    share = float(squares[worst].sum() / squares.sum())
    if not share > _MOST:
        return None
    worst = worst[np.argsort(-squares[worst])]
    numbers = joined([str(place + 1) for place in rows.places[worst].tolist()])
    subject = f"Rows {numbers} make" if len(worst) > 1 else f"Row {numbers} makes"
    loss = f"{min(share, 0.99):.0%} of the {'deviance' if family else 'squared error'}"
    return Dominant(worst, f"{subject} {loss} of the {len(actual):,} {where}.")


def few_rows(fitted: Fitted, metrics: ModelMetrics) -> Iterator[Notice]:
    """The metrics show where it is worth looking, so that most models are spared the pass."""
    data, holdout, cv = fitted.data, metrics.holdout, metrics.cv
    family = data.target.family
    if data.target.classes is not None or data.target.is_survival:
        return
    if holdout and data.selection.holdout is not None:
        # With most of the error in a handful of rows, mae/rmse is under this. A Gaussian has 0.8.
        reach = np.sqrt(_HANDFUL * _MOST / holdout.rows) + np.sqrt(1 - _MOST)
        if (
            not family
            and holdout.rmse is not None
            and (holdout.mae or np.inf) > reach * holdout.rmse
        ):
            return
        rows, where = predict_rows(fitted, data.selection.holdout), "holdout rows"
    elif cv and cv.se and cv.deviance and cv.se > _UNEVEN_FOLDS * cv.deviance:
        rows, where = cross_val_predict(fitted), "cross-validated rows"
    else:
        return
    if found := dominant_rows(data.target, rows, where):
        message = (
            f"{found.sentence} The metrics therefore say little about the other rows. Check for a "
            "mistake or an extreme feature there."
        )
        yield Notice(code="few_rows_dominate", message=message)


def totals(fitted: Fitted) -> Iterator[Notice]:
    """Undoing a logarithm gives a median, which lies under the mean of a skewed target."""
    target, train = fitted.data.target, fitted.data.selection.train
    if not target.transform:
        return
    rows = predict_rows(fitted, sample_of(train, _ROWS_FOR_TOTALS))
    actual = np.average(rows.actual, axis=0, weights=rows.weights)
    predicted = np.average(target.backward(rows.scores), axis=0, weights=rows.weights)
    for name, ratio in zip(target.names, (predicted / actual).tolist(), strict=True):
        if _TOTALS_APART < abs(ratio - 1) < np.inf:
            message = (
                f"Under `{target.transform}` each prediction is a median, not a mean. On the "
                f'training rows, the predictions total {ratio:.0%} of the actual "{name}". To add '
                "predictions up or average them, train without `target_transform`."
            )
            yield Notice(code="totals_differ", column=name, message=message)
