"""Gives a refreshed model its intercept and its metrics from moments, so no old row is read."""

from dataclasses import replace
from functools import reduce

import numpy as np

from api_schemas.metrics import RegressionMetrics
from service.model.metrics import Errors
from service.model.predictor import Predictor
from service.training.incremental.statistics import EncodedMoments
from solvers import CANCELLED, Floats, Moments, imputed, merge


def centred(predictor: Predictor, training: EncodedMoments) -> Predictor:
    """Returns the predictor as measured from the means of the training rows."""
    centre, terms = predictor.means[: predictor.encoding.dense_terms], len(predictor.means)
    means = _centred_means(_pooled(training, predictor), centre)
    base = means[terms:] - predictor.coefficients @ means[:terms]
    return replace(predictor, centre=centre, base=base)


def metrics_from_moments(
    predictor: Predictor, encoded: EncodedMoments, rows: int
) -> RegressionMetrics | None:
    """Returns every metric but `mae`, or None if the moments cannot give them exactly."""
    target = predictor.target
    if target.transform or target.offset:  # The moments are not of the target's own scale.
        return None
    moments, outputs = _pooled(encoded, predictor), len(target.names)
    weights = np.vstack([_coefficients_for(encoded, predictor), -np.eye(outputs)])
    spread = weights * moments.deviation[:, None]
    bias = _centred_means(moments, predictor.centre, predictor.base) @ weights
    mse = np.einsum("ij,ij->j", spread, moments.correlation @ spread) + bias**2
    if not (mse > 10 * CANCELLED * np.square(spread).sum(axis=0)).all():
        return None
    errors = Errors.from_moments(rows, moments.weight, mse, moments.deviation[-outputs:] ** 2)
    with np.errstate(all="ignore"):
        return errors.by_output(predictor.degrees_of_freedom, target.names)


def _coefficients_for(encoded: EncodedMoments, predictor: Predictor) -> Floats:
    """Returns what each term of the moments adds to a prediction, unseen levels included."""
    linear = predictor.linear
    pieces = [linear.dense_weights]
    for category, trained, effects in zip(
        encoded.encoding.categories,
        predictor.encoding.categories,
        linear.level_effects,
        strict=True,
    ):
        levels = category.levels[category.has_reference :]
        pieces.append(effects[[trained.find(level) + 1 for level in levels]])
    return np.vstack([*pieces, linear.weights[predictor.encoding.block_spans[1].stop :]])


def _pooled(encoded: EncodedMoments, predictor: Predictor) -> Moments:
    """Merges the folds, and fills missing values as the predictor fills them."""
    moments = reduce(merge, encoded.groups.values())
    fill = replace(moments, origin=predictor.means, mean=np.zeros_like(predictor.means))
    return imputed(moments, fill)


def _centred_means(moments: Moments, centre: Floats, base: Floats | None = None) -> Floats:
    """Returns each column's mean less its centre, with digits that the mean alone would lose."""
    reference = np.zeros(moments.width)
    reference[: len(centre)] = centre
    if base is not None:
        reference[-len(base) :] = base
    return (moments.origin - reference) + moments.mean
