"""Chooses the error by which some models can be ranked, and measures it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from api_schemas.comparisons import Metric
from api_schemas.metrics import ClassifierMetrics
from api_schemas.specs import FAMILY_PARAMETERS, AnySpec
from service.analysis.held_out import regression_metrics
from service.errors import Invalid
from service.model.deviance import Deviance, best_constant
from service.training.data import TrainingData
from service.training.fitted import Fitted
from service.training.row_predictions import RowPredictions, predict_rows, with_truth
from service.training.selection import narrowed
from solvers import Family, Mask

_NOT_OF_THE_MEAN = ("quantile", "cox")


class Figures(NamedTuple):
    """These figures say how a model did on some rows."""

    error: float
    auc: float | None = None
    accuracy: float | None = None


def metric_for(specs: Sequence[AnySpec], field: str = "specs") -> Metric:
    """The specs have their families named. `field` is what the request calls the list."""
    losses = [_loss_of(spec) for spec in specs]
    if all(spec.classifies for spec in specs):
        return "log_loss"
    if len(set(losses)) == 1:
        return "mse" if specs[0].family_name == "gaussian" else "deviance"
    others = [s.classifies or s.family_name in _NOT_OF_THE_MEAN for s in specs]
    if not any(others):
        return "mse"
    odd = others.index(True)
    unlike = next(
        index
        for index, spec in enumerate(specs)
        if (not spec.classifies if specs[odd].classifies else losses[index] != losses[odd])
    )
    first, second = sorted((odd, unlike))
    detail = (
        f"{field}[{first}] is {losses[first]} and {field}[{second}] is {losses[second]}, so no one "
        "error can rank them. Compare classifiers, models of the mean, or models of one family."
    )
    raise Invalid("incomparable_specs", detail)


def model_figures(fitted: Fitted, rows: Mask, family: Family | None) -> Figures:
    """With a `family`, the error is its mean deviance, whatever the model's own parameter."""
    if family:
        return Figures(_mean_deviance(family, predict_rows(fitted, rows)))
    metrics = fitted.score(rows)
    if isinstance(metrics, ClassifierMetrics):
        return Figures(_or_infinite(metrics.log_loss), metrics.auc, metrics.accuracy)
    return Figures(_or_infinite(metrics.mse))


def baseline_figures(
    data: TrainingData, training: Mask, validation: Mask, family: Family | None
) -> Figures | None:
    """Scores the best constant for some of the training rows on others of them.

    No model can be judged on rows that are all of classes which it never saw, so those give None.
    """
    weights = np.ones(len(training)) if data.weights is None else data.weights / data.weights.max()
    if (classes := data.classes) is not None:
        totals, actual = (
            np.bincount(classes[rows], weights[rows], classes.max() + 1)
            for rows in (training, validation)
        )
        if not actual[seen := totals > 0].any():
            return None
        loss = -np.average(np.log(totals[seen] / totals.sum()), weights=actual[seen])
        return Figures(float(loss), 0.5, actual[totals.argmax()] / actual.sum())
    known, unseen = (_unfitted(data, rows) for rows in (training, validation))
    with np.errstate(all="ignore"):
        if family is None:
            mean = np.average(known.actual, axis=0, weights=weights[training])
            return Figures(
                _or_infinite(regression_metrics(unseen.actual, mean, unseen.weights).mse)
            )
        constant = 0.0
        if family.has_intercept:
            constant = best_constant(family, known.actual, weights[training], known.scores)[0]
    return Figures(_mean_deviance(family, unseen._replace(scores=unseen.scores + constant)))


def _loss_of(spec: AnySpec) -> str:
    """Two specs have the same loss if they have the same description here."""
    name = spec.family_name
    if spec.classifies:
        return "a classifier"
    field = "event" if name == "cox" else FAMILY_PARAMETERS.get(name, ("",))[0]
    value = getattr(spec, field, None)
    return f"`{name}`" if value is None else f"`{name}` with `{field}` {value}"


def _unfitted(data: TrainingData, chosen: Mask) -> RowPredictions:
    """Gives some training rows, with their offsets as their scores."""
    rows = narrowed(data.selection.train, chosen)
    offsets = data.offsets(rows)
    return with_truth(data, rows, np.zeros((rows.sum(), 1)) if offsets is None else offsets)


def _mean_deviance(family: Family, rows: RowPredictions) -> float:
    weights, deviance = (
        np.ones(len(rows.scores)) if rows.weights is None else rows.weights,
        Deviance(family),
    )
    with np.errstate(all="ignore"):
        deviance.add(rows.actual, rows.scores, weights, None, rows.events)
        return _or_infinite(deviance.fields()["deviance"]) / float(weights.sum())


def _or_infinite(error: float | None) -> float:
    return np.inf if error is None else error
