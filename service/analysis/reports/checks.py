"""How well a model does on its own rows and on rows that it has not seen."""

from typing import Any

import numpy as np

from api_schemas.models import Description
from service.analysis.model_analysis import ModelAnalysis
from service.training.diagnosis.gaps import Check, of_classifier_cv, of_metrics, of_squares


def checks(subject: ModelAnalysis, model: Description) -> tuple[Check | None, list[Check]]:
    """The training rows, and then the unseen ones. An error that is undefined is left out."""
    training = of_metrics("on its training rows", model.metrics.train, subject.data)
    if model.rows.train < 3 or not np.isfinite(training.error):
        return None, []
    unseen = [_cross_validated(subject)]
    if model.metrics.holdout is not None:
        unseen.append(of_metrics("on the holdout", model.metrics.holdout, subject.data))
    return training, [check for check in unseen if np.isfinite(check.error)]


def cross_validated_figures(subject: ModelAnalysis) -> dict[str, Any]:
    """Named as in the metrics, and like them in the target's own units."""
    rows = subject.cross_validated
    if subject.is_classifier:
        return {"rows": rows.count, **vars(subject.classifier_cv)}
    actual, predicted = map(subject.data.target.backward, (rows.actual, rows.predicted))
    left, fitted_r2 = actual - predicted, 1 - _cross_validated(subject).error
    return {
        "transformed": {"r2": fitted_r2} if subject.data.target.transform else None,
        "rows": rows.count,
        "r2": 1 - _unexplained(actual, predicted, rows.weights),
        "rmse": float(np.average(left**2, axis=0, weights=rows.weights).mean() ** 0.5),
        "mae": float(np.average(np.abs(left), axis=0, weights=rows.weights).mean()),
    }


def _cross_validated(subject: ModelAnalysis) -> Check:
    rows, where = subject.cross_validated, "in cross-validation"
    if subject.is_classifier:
        return of_classifier_cv(where, subject.classifier_cv, subject.data)
    return of_squares(where, _unexplained(rows.actual, rows.predicted, rows.weights), rows.count)


def _unexplained(actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    """Averaged over the outputs that vary."""
    spread, errors = (
        np.average((actual - guess) ** 2, axis=0, weights=weights)
        for guess in (np.average(actual, axis=0, weights=weights), predicted)
    )
    varies = np.ptp(actual, axis=0) > 0
    return float(np.mean(errors[varies] / spread[varies])) if varies.any() else np.nan
