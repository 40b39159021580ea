"""Judges, for the warnings and the report, whether a model does clearly worse on unseen rows."""

from dataclasses import dataclass

import numpy as np

from api_schemas.metrics import ClassifierMetrics, Metrics
from api_schemas.models import CvMetrics
from service.training.data import TrainingData
from solvers import Folds, Indices

ROWS_A_COEFFICIENT = 10  # with fewer, a model is free to learn accidents
_WIDE_GAP, _WIDE_RATIO, _STANDARD_ERRORS = 0.1, 1.5, 2


@dataclass(frozen=True)
class Check:
    """A model's error on some rows, relative to that of a constant prediction."""

    where: str
    error: float  # as a share of a constant prediction's, on the fitted scale; NaN if undefined
    log_se: float  # the standard error of its logarithm

    def is_well_above(self, training: float) -> bool:
        """Says whether the error would be well above, even if these rows were an unlucky draw."""
        least = self.error * np.exp(-_STANDARD_ERRORS * self.log_se)
        return bool(least > max(training + _WIDE_GAP, _WIDE_RATIO * training))


def of_squares(where: str, error: float, rows: int) -> Check:
    return Check(where, error, (2 / rows) ** 0.5)


def of_log_loss(where: str, log_loss: float | None, sizes: Indices, data: TrainingData) -> Check:
    """The constant gives each class its share of the training rows. `sizes` count those judged."""
    assert data.classes is not None
    totals = np.bincount(data.classes, data.weights)
    if log_loss is None or not sizes.any():
        return Check(where, np.nan, np.nan)
    # Weights do not show in the counts, so weighted rows are taken to be like those of training.
    judged = sizes if data.weights is None else totals
    constant = -np.average(np.log(totals / totals.sum()), weights=judged)
    # The loss comes from the few misclassified rows, so their number sets its error.
    surprises = max(log_loss * sizes.sum() / 2, 1)
    return Check(where, float(log_loss / constant), float(surprises**-0.5))


def of_classifier_cv(where: str, cv: CvMetrics, data: TrainingData) -> Check:
    assert data.classes is not None
    classes, folds = data.classes, data.validation
    validated = folds.labels > 0 if isinstance(folds, Folds) and folds.forward else slice(None)
    sizes = np.bincount(classes[validated], minlength=classes.max() + 1)
    # As in AIC, since the calibration's slope was fitted to these very rows.
    optimism = 0.0 if data.target.family else 1 / sizes.sum()
    return of_log_loss(where, cv.log_loss and cv.log_loss + optimism, sizes, data)


def of_metrics(where: str, metrics: Metrics, data: TrainingData) -> Check:
    if isinstance(metrics, ClassifierMetrics):
        sizes = np.array([each.rows for each in metrics.per_class])
        return of_log_loss(where, metrics.log_loss, sizes, data)
    if data.target.is_survival:
        return _of_concordance(where, metrics.concordance, metrics.rows, data)
    r2 = metrics.d2 if data.target.family else (metrics.transformed or metrics).r2
    return of_squares(where, np.nan if r2 is None else 1 - r2, metrics.rows)


def of_family_cv(where: str, cv: CvMetrics, train: Metrics, data: TrainingData) -> Check:
    """The constant prediction's deviance is taken from the `train` metrics."""
    rows = data.rows.count
    if data.classes is not None:
        return of_classifier_cv(where, cv, data)
    if data.target.is_survival:
        return _of_concordance(where, cv.concordance, rows, data)
    if cv.deviance is None or not train.deviance or train.d2 is None:
        return Check(where, np.nan, np.nan)
    weight = rows if data.weights is None else float(data.weights.sum())
    return of_squares(where, cv.deviance * weight / train.deviance * (1 - train.d2), rows)


def _of_concordance(where: str, concordance: float | None, rows: int, data: TrainingData) -> Check:
    """The error is the share of discordant pairs, of which a constant has half."""
    assert data.target.event is not None
    events = rows * data.column(data.target.event, data.selection.train).mean()
    return Check(where, np.nan if concordance is None else 2 * (1 - concordance), events**-0.5)


def harder_holdout(rows: int) -> str:
    return (
        f"The model does much worse on the holdout ({rows:,} rows) than its training rows "
        "suggested. The holdout's rows may differ from those, or a few of them may be extreme."
    )
