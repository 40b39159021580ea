"""What a classifier learns from rows that it did not see: its probabilities, and their worth."""

from dataclasses import dataclass, replace

import numpy as np

from api_schemas.metrics import finite
from api_schemas.models import CvMetrics
from service.memory import budget
from service.model.calibration import Calibration
from service.model.metrics import Confusion
from service.training.calibration import fit_calibration
from service.training.data import TrainingData
from service.training.fitted import Fitted
from service.training.uncertainty import validation_for
from solvers import Floats, Folds, Indices, Mask, out_of_fold

_SAMPLED_CELLS, _SAMPLED_ROWS_A_CLASS, _CELLS_AT_ONCE = 2**21, 20, 2**21
_FIGURES = ("log_loss", "auc", "accuracy", "precision", "recall", "f1")


@dataclass(frozen=True)
class HeldOut:
    """Training rows with their held-out scores. A sample's weights make it stand for all."""

    scores: Floats
    classes: Indices
    weights: Floats


def calibrated(fitted: Fitted, measure: bool = True) -> Fitted:
    """A classifier with its calibration and, to `measure`, its cross-validated metrics."""
    data = fitted.data
    if data.classes is None:
        return fitted
    held, sizes = held_out(fitted), np.bincount(data.classes)
    with budget.reserved(2 * held.scores.nbytes, "Merge some classes"):
        calibration = fit_calibration(held.scores, held.classes, held.weights, sizes)
    cv = cv_metrics(fitted, held, calibration) if measure else None
    return replace(fitted, calibration=calibration, cv=cv)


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


def held_out_scores(fitted: Fitted, chosen: Mask | None = None) -> Floats:
    """The scores of the chosen training rows, each from a refit that did not see it.

    Leaving one row out tilts the intercept against that row's class. Under a strong penalty the
    tilt would outweigh the features and give an AUC of 0, so it is taken back.
    """
    data = fitted.data
    folds = validation_for(data)
    with data.solving():
        scores = out_of_fold(data.rows, data.config, fitted.fit, folds, chosen)
    one_at_a_time = not isinstance(folds, Folds) or folds.count == data.rows.count
    if not (one_at_a_time and data.spec.fit_intercept):
        return scores
    assert data.classes is not None
    classes, weights = data.classes, _fitting_weights(data)
    totals = np.bincount(classes, weights)
    if chosen is not None:
        classes, weights = classes[chosen], weights[chosen]
    with np.errstate(divide="ignore"):
        tilts = np.nan_to_num(2 * weights / (totals.sum() - weights), posinf=0.0)
    rates = totals / totals.sum()
    if scores.shape[1] == 1:
        scores[:, 0] += tilts * (classes - rates[1])
    else:
        scores -= np.outer(tilts, rates)
        scores[np.arange(len(scores)), classes] += tilts
    return scores.round(12, out=scores)  # Else rounding would rank the rows of a constant model.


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
            if fit.curve is None:
                squares[piece] = np.square(data.target.signs(classes) - scores).mean(axis=1)
        figures = confusion.fields()
    if fit.curve is None:
        mse = float(np.average(squares, weights=held.weights))
        se = float(np.linalg.norm(held.weights * (squares - mse)) / held.weights.sum())
    else:
        mse, se = fit.curve.mean[fit.selected or 0], fit.curve.se[fit.selected or 0]
    folds = validation_for(data)
    return CvMetrics(
        mse=finite(mse),
        se=finite(se),
        folds=folds.count if isinstance(folds, Folds) else data.rows.count,
        **{name: figures[name] for name in _FIGURES},
    )


def _sample(classes: Indices) -> tuple[Mask, Floats]:
    """The rows to use, and how many each stands for. A rare class keeps all of its own."""
    sizes = np.bincount(classes)
    most = max(_SAMPLED_CELLS // len(sizes), _SAMPLED_ROWS_A_CLASS * len(sizes))
    if len(classes) <= most:
        return np.ones(len(classes), bool), np.ones(len(classes))
    chances = np.maximum(most / len(classes), most / len(sizes) / sizes)
    sampled = np.random.default_rng(0).random(len(classes)) < chances[classes]
    kept = classes[sampled]
    return sampled, sizes[kept] / np.bincount(kept)[kept]


def _fitting_weights(data: TrainingData) -> Floats:
    """Each training row's weight in the fit, its class weight included."""
    weights = np.ones(data.rows.count) if data.weights is None else data.weights
    factors = data.class_weights
    weights = weights / weights.max()
    return weights if factors is None else weights * (factors / factors.max())[data.classes]
