"""Calibrates a ridge classifier on rows that it did not see, and measures it there."""

from dataclasses import dataclass, replace

import numpy as np

from api_schemas.metrics import finite
from api_schemas.models import CvMetrics
from service.memory import budget
from service.model.calibration import Calibration
from service.model.metrics import Confusion
from service.training.calibration import calibration_of_format_1, fit_calibration
from service.training.fitted import Fitted
from service.training.row_predictions import held_out_scores
from solvers import Floats, Indices, Mask, out_of_fold

_SAMPLED_CELLS, _SAMPLED_ROWS_A_CLASS, _CELLS_AT_ONCE = 2**21, 20, 2**21
_FIGURES = ("log_loss", "auc", "accuracy", "precision", "recall", "f1")


@dataclass(frozen=True)
class HeldOut:
    """Holds training rows with their held-out scores. A sample's weights make it stand for all."""

    scores: Floats
    classes: Indices
    weights: Floats


def calibrated(fitted: Fitted, measure: bool = True) -> Fitted:
    """Gives a ridge classifier its calibration and, to `measure`, its metrics on folds."""
    data = fitted.data
    if data.target.family or data.classes is None:
        return fitted
    held, sizes = held_out(fitted), np.bincount(data.classes)
    with budget.reserved(2 * held.scores.nbytes, "Merge some classes"):
        calibration = fit_calibration(held.scores, held.classes, held.weights, sizes)
    cv = cv_metrics(fitted, held, calibration) if measure else None
    return replace(fitted, calibration=calibration, cv=cv)


def calibration_of(fitted: Fitted) -> Calibration:
    """Returns the stored calibration, or fits the one that a classifier in format 1 may lack."""
    data = fitted.data
    assert data.classes is not None
    if fitted.calibration:
        return fitted.calibration
    with data.solving():
        scores = out_of_fold(data.rows, data.config, fitted.fit, data.validation_or_default)
    return calibration_of_format_1(scores, data.classes, data.weights)


def held_out(fitted: Fitted) -> HeldOut:
    data = fitted.data
    assert data.classes is not None
    sampled, weights = _sample(data.classes)
    rows, scores = np.flatnonzero(sampled), held_out_scores(fitted, sampled)
    if data.weights is not None:
        weights *= data.weights[rows] / data.weights.max()
    validated = ~np.isnan(scores[:, 0])  # The earliest span of time never is.
    kept = slice(None) if validated.all() else validated
    return HeldOut(scores[kept], data.classes[rows[kept]], weights[kept])


def cv_metrics(fitted: Fitted, held: HeldOut, calibration: Calibration) -> CvMetrics:
    data, fit, decision = fitted.data, fitted.fit, fitted.predictor.decision
    assert data.target.classes is not None
    assert decision is not None
    confusion = Confusion(data.target.classes, decision, calibration)
    squares, step = np.empty(len(held.scores)), _CELLS_AT_ONCE // held.scores.shape[1]
    with np.errstate(all="ignore"):
        for piece in (slice(start, start + step) for start in range(0, len(squares), step)):
            classes, scores = held.classes[piece], held.scores[piece]
            confusion.add(classes, scores, held.weights[piece])
            if fit.cv_loss is None:
                squares[piece] = np.square(data.target.encode_classes(classes) - scores).mean(
                    axis=1
                )
        figures = confusion.fields()
    if fit.cv_loss is None:
        mse = float(np.average(squares, weights=held.weights))
        se = float(np.linalg.norm(held.weights * (squares - mse)) / held.weights.sum())
    else:
        mse, se = fit.cv_loss
    return CvMetrics(
        mse=finite(mse),
        se=finite(se),
        folds=data.fold_count(data.validation_or_default),
        **{name: figures[name] for name in _FIGURES},
    )


def _sample(classes: Indices) -> tuple[Mask, Floats]:
    """Returns the rows to use, and how many each stands for. A rare class keeps every row."""
    sizes = np.bincount(classes)
    most = max(_SAMPLED_CELLS // len(sizes), _SAMPLED_ROWS_A_CLASS * len(sizes))
    if len(classes) <= most:
        return np.ones(len(classes), bool), np.ones(len(classes))
    chances = np.maximum(most / len(classes), most / len(sizes) / sizes)
    sampled = np.random.default_rng(0).random(len(classes)) < chances[classes]
    kept = classes[sampled]
    return sampled, sizes[kept] / np.bincount(kept)[kept]
