"""How well a model does on its own rows and on rows that it has not seen."""

from dataclasses import dataclass

import numpy as np

from api_schemas.metrics import ClassifierMetrics, Metrics
from api_schemas.models import Description
from service.reports.subject import Subject
from service.serving.predictor import chosen_classes


@dataclass(frozen=True)
class Check:
    where: str
    error: float  # as a share of a constant prediction's, on the fitted scale


def checks(subject: Subject, model: Description) -> tuple[Check | None, list[Check]]:
    """The training rows, and then the unseen ones. An error that is undefined is left out."""
    training = Check("on its training rows", _share(subject, model.metrics.train))
    if model.rows.train < 3 or not np.isfinite(training.error):
        return None, []
    unseen = [Check("in cross-validation", _cross_validated(subject, model))]
    if model.metrics.holdout is not None:
        unseen.append(Check("on the holdout", _share(subject, model.metrics.holdout)))
    return training, [check for check in unseen if np.isfinite(check.error)]


def cross_validated_figures(subject: Subject) -> dict[str, float]:
    """Named as in the metrics, and like them in the target's own units."""
    rows = subject.cross_validated
    if subject.is_classifier:
        hits = chosen_classes(rows.predicted) == rows.classes
        return {"rows": rows.count, "accuracy": float(np.average(hits, weights=rows.weights))}
    actual, predicted = map(subject.problem.target.backward, (rows.actual, rows.predicted))
    left = actual - predicted
    return {
        "rows": rows.count,
        "r2": 1 - _unexplained(actual, predicted, rows.weights),
        "rmse": float(np.average(left**2, axis=0, weights=rows.weights).mean() ** 0.5),
        "mae": float(np.average(np.abs(left), axis=0, weights=rows.weights).mean()),
    }


def _cross_validated(subject: Subject, model: Description) -> float:
    rows = subject.cross_validated
    if subject.is_classifier:
        return (1 - cross_validated_figures(subject)["accuracy"]) / _guessing_misses(subject)
    return _unexplained(rows.actual, rows.predicted, rows.weights)


def _unexplained(actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    """Averaged over the outputs that vary."""
    spread, errors = (
        np.average((actual - guess) ** 2, axis=0, weights=weights)
        for guess in (np.average(actual, axis=0, weights=weights), predicted)
    )
    varies = np.ptp(actual, axis=0) > 0
    return float(np.mean(errors[varies] / spread[varies])) if varies.any() else np.nan


def _share(subject: Subject, metrics: Metrics) -> float:
    if isinstance(metrics, ClassifierMetrics):
        accuracy = np.nan if metrics.accuracy is None else metrics.accuracy
        return (1 - accuracy) / _guessing_misses(subject)
    r2 = (metrics.transformed or metrics).r2
    return np.nan if r2 is None else 1 - r2


def _guessing_misses(subject: Subject) -> float:
    assert subject.problem.classes is not None
    sizes = np.bincount(subject.problem.classes, subject.problem.weights)
    return float(1 - sizes.max() / sizes.sum())
