"""Measures a family's model on the rows that its folds held out."""

from typing import Any

import numpy as np

from api_schemas.metrics import finite
from api_schemas.models import CvMetrics
from api_schemas.specs import Tuned
from service.model.concordance import concordance
from service.model.metrics import Confusion, Errors
from service.training.fitted import Fitted
from service.training.row_predictions import cross_val_predict

_CHEAP_CELLS = 2**20


def repays_refits(fitted: Fitted) -> bool:
    """Says whether training should refit the folds, which a large tuned model leaves for later."""
    rows = fitted.data.rows
    return (
        not isinstance(fitted.data.spec, Tuned)
        or rows.count * rows.terms * rows.outputs <= _CHEAP_CELLS
    )


def family_cv(fitted: Fitted, refit: bool = True) -> CvMetrics:
    """Tuning gives the deviance. The other figures need a `refit` of each fold."""
    data, fit = fitted.data, fitted.fit
    with np.errstate(all="ignore"):
        figures = _pooled(fitted) if refit else {}
    if fit.cv_loss:
        deviance, figures["se"] = map(finite, fit.cv_loss)
        figures["deviance"] = deviance
        if data.target.classes:
            figures["log_loss"] = deviance and deviance / 2
    figures = {"mse": None, "se": None} | figures
    return CvMetrics(folds=data.fold_count(data.validation_or_default), **figures)


def _pooled(fitted: Fitted) -> dict[str, Any]:
    rows, target, decision = (
        cross_val_predict(fitted),
        fitted.data.target,
        fitted.predictor.decision,
    )
    assert target.family is not None
    weights = np.ones(len(rows.scores)) if rows.weights is None else rows.weights
    if rows.events is not None:
        return {
            "concordance": concordance(rows.actual[:, 0], rows.events, rows.scores[:, 0], weights)
        }
    deviances, errors = target.family.unit_deviance(rows.actual, rows.scores), Errors()
    deviance = np.average(deviances, weights=weights)
    errors.add(rows.actual, target.backward(rows.scores), weights)
    figures = {
        "mse": errors.metrics(0).mse,
        "deviance": finite(deviance),
        "se": finite(np.linalg.norm(weights * (deviances - deviance)) / weights.sum()),
    }
    if target.classes and decision and fitted.calibration:
        classes = rows.actual.argmax(axis=1) if len(target.outputs) > 1 else rows.actual[:, 0]
        confusion = Confusion(target.classes, decision, fitted.calibration)
        confusion.add(classes.astype(int), rows.scores, weights)
        figures |= confusion.fields()
    return {name: value for name, value in figures.items() if name in CvMetrics.model_fields}
