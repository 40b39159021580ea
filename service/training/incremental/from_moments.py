"""A refreshed model's predictor and metrics, from a ledger's moments."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from api_schemas.metrics import Metrics, RegressionMetrics
from api_schemas.notices import Notice
from service.model.metrics import Errors
from service.model.predictor import Predictor
from service.training.fitted import Fitted
from service.training.incremental.statistics import EncodedMoments, SufficientStatistics
from solvers import CANCELLED, Floats, Mask, Moments, imputed, merge

WITHOUT_MAE = Notice(
    code="refreshed_from_moments",
    message="Only the new rows were read, so `mae` is null. To get it, score the model on the "
    "dataset, or train its spec on that.",
)


@dataclass(frozen=True, eq=False)
class Refreshed(Fitted):
    ledger: SufficientStatistics

    @cached_property
    def predictor(self) -> Predictor:
        data, fit = self.data, self.fit
        plain = Predictor.from_fit(data.encoding, data.target, fit, data.rows, False)
        # The range of all the rows is on record, so none is read for it.
        plain = replace(plain, target_range=self.target_range(np.ones(data.table.rows, bool)))
        if not data.spec.fit_intercept:
            return plain
        centre = plain.means[: data.encoding.dense_terms]
        gaps = _gaps(_filled(self.ledger.training, plain), centre)
        terms = fit.coefficients.shape[1]
        return replace(plain, centre=centre, base=gaps[terms:] - fit.coefficients @ gaps[:terms])

    def score(self, mask: Mask) -> Metrics:
        """Of the training rows or the holdout. They are read if moments cannot give the figures."""
        data, target = self.data, self.data.target
        account = self.ledger.training if mask is data.selection.train else self.ledger.holdout
        # The moments are of the fitted scale, and the metrics of the target's own.
        same_scale = not (target.transform or target.offset)
        metrics = self._metrics(account, int(mask.sum())) if account and same_scale else None
        return metrics or super().score(mask)

    def _metrics(self, account: EncodedMoments, rows: int) -> RegressionMetrics | None:
        predictor, names = self.predictor, self.data.target.names
        moments = _filled(account, predictor)
        weights = np.vstack([self._weights(account), -np.eye(len(names))])
        spread = weights * moments.deviation[:, None]
        bias = _gaps(moments, predictor.centre, predictor.base) @ weights
        mse = np.einsum("ij,ij->j", spread, moments.correlation @ spread) + bias**2
        if not (mse > 10 * CANCELLED * np.square(spread).sum(axis=0)).all():
            return None
        errors = _SquaredErrors(rows, moments.weight, mse, moments.deviation[-len(names) :] ** 2)
        with np.errstate(all="ignore"):
            metrics = errors.metrics(predictor.degrees_of_freedom)
            if len(names) > 1:
                metrics.outputs = {
                    name: errors.metrics(predictor.degrees_of_freedom, slice(place, place + 1))
                    for place, name in enumerate(names)
                }
        return metrics

    def _weights(self, account: EncodedMoments) -> Floats:
        """What each of the account's terms adds to a prediction."""
        linear, encoding = self.predictor.linear, self.data.encoding
        pieces = [linear.dense_weights]
        for own, fitted, effects in zip(
            account.encoding.factors, encoding.factors, linear.level_effects, strict=True
        ):
            levels = own.levels[own.has_reference :]
            pieces.append(effects[[fitted.find(level) + 1 for level in levels]])
        return np.vstack(pieces)


def _filled(account: EncodedMoments, predictor: Predictor) -> Moments:
    """All the account's rows, with missing values filled as the predictor fills them."""
    moments = reduce(merge, account.groups.values())
    fill = replace(moments, origin=predictor.means, mean=np.zeros_like(predictor.means))
    return imputed(moments, fill)


def _gaps(moments: Moments, centre: Floats, base: Floats | None = None) -> Floats:
    """Each column's mean less its centre, with the digits that the mean alone would lose."""
    reference = np.zeros(moments.width)
    reference[: len(centre)] = centre
    if base is not None:
        reference[-len(base) :] = base
    return (moments.origin - reference) + moments.mean


class _SquaredErrors(Errors):
    """The absolute errors are unknown, which leaves `mae` null."""

    def __init__(self, rows: int, weight: float, mse: Floats, variance: Floats) -> None:
        self.rows, self._weight, self._unit = rows, weight, np.ones(len(mse))
        self._rss, self._tss, self._absolute = mse * weight, variance * weight, mse * np.nan
