"""Measures how well a model does on its own rows and on rows that it has not seen."""

from typing import Any

import numpy as np

from api_schemas.metrics import RegressionMetrics
from api_schemas.models import Description
from service.analysis.held_out import regression_metrics
from service.analysis.model_analysis import ModelAnalysis
from service.model.deviance import Deviance
from service.training.diagnosis.gaps import Check, of_classifier_cv, of_metrics


def checks(analysis: ModelAnalysis, model: Description) -> tuple[Check | None, list[Check]]:
    """Gives the check on the training rows, and those on unseen rows whose error is defined."""
    training = of_metrics("on its training rows", model.metrics.train, analysis.data)
    if model.rows.train < 3 or not np.isfinite(training.error):
        return None, []
    if analysis.is_classifier:
        unseen = [of_classifier_cv("in cross-validation", analysis.classifier_cv, analysis.data)]
    else:
        unseen = [of_metrics("in cross-validation", _cv_metrics(analysis), analysis.data)]
    if model.metrics.holdout is not None:
        unseen.append(of_metrics("on the holdout", model.metrics.holdout, analysis.data))
    return training, [check for check in unseen if np.isfinite(check.error)]


def cross_validated_figures(analysis: ModelAnalysis) -> dict[str, Any]:
    """The figures have the names and the units of a model's `metrics`."""
    if analysis.is_classifier:
        return {"rows": analysis.cross_validated.count, **vars(analysis.classifier_cv)}
    return _cv_metrics(analysis).model_dump()


def _cv_metrics(analysis: ModelAnalysis) -> RegressionMetrics:
    rows, target = analysis.cross_validated, analysis.data.target
    metrics = regression_metrics(rows.actual, rows.predicted, rows.weights)
    if target.transform:
        logs = target.forward(rows.actual)
        metrics.transformed = regression_metrics(logs, rows.scores, rows.weights)
    if target.family:
        validated = np.isin(np.arange(analysis.data.table.rows), rows.places)
        deviance, offsets = Deviance(target.family), analysis.data.offsets(validated)
        deviance.add(rows.actual, rows.scores, rows.relative_weights, offsets, rows.events)
        metrics = metrics.model_copy(update=deviance.fields())
    return metrics
