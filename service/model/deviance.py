"""Sums a family's deviance over some rows, beside that of the best constant for them."""

from typing import Any, NamedTuple

import numpy as np

from api_schemas.metrics import finite
from service.model.concordance import concordance
from solvers import Cox, Family, Floats


class _Rows(NamedTuple):
    y: Floats  # (rows, outputs)
    weights: Floats
    offsets: Floats  # (rows, 1)


class Deviance:
    """Gives `deviance` and `d2`. Turn numpy's warnings off: what fails becomes null."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._deviance = self._within = 0.0
        self._kept: list[_Rows] = []
        self._survival: list[Floats] = []  # Cox ranks all the rows: their events and scores.

    def add(
        self,
        y: Floats,
        scores: Floats,
        weights: Floats,
        offsets: Floats | None,
        events: Floats | None,
    ) -> None:
        family = self._family
        if events is None:
            self._deviance += float(weights @ family.unit_deviance(y, scores))
        else:
            self._survival.append(np.array([events, scores[:, 0]]))
        if family.is_exponential and offsets is None:
            # The loss is linear in y, so for a constant prediction their mean stands for the rows.
            weight, saturated = weights.sum(keepdims=True), weights @ family.saturated_loss(y)[:, 0]
            y, weights = (weights @ y / weight)[None], weight
            self._within += 2 * (weights @ family.saturated_loss(y)[:, 0] - saturated)
        self._kept.append(_Rows(y, weights, np.zeros((len(y), 1)) if offsets is None else offsets))

    def merge(self, other: "Deviance") -> None:
        self._deviance += other._deviance
        self._within += other._within
        self._kept += other._kept
        self._survival += other._survival

    def fields(self) -> dict[str, Any]:
        """Returns what the family adds to the metrics, or changes in them."""
        if not self._kept:
            return {}
        family, rows = self._family, _Rows(*map(np.concatenate, zip(*self._kept, strict=True)))
        fields: dict[str, Any] = {}
        if isinstance(family, Cox):
            times, (events, scores) = rows.y[:, 0], np.hstack(self._survival)
            both = np.array([scores, rows.offsets[:, 0]])
            deviance, null = family.deviance(rows.weights, times, events, both)
            fields = dict.fromkeys(("r2", "mse", "rmse", "mae", "rss", "tss", "rse"))
            fields["concordance"] = concordance(times, events, scores, rows.weights)
        else:
            scores = best_constant(family, *rows) + rows.offsets
            deviance = self._deviance
            null = self._within + rows.weights @ family.unit_deviance(rows.y, scores)
        # Where the targets are all alike, the null deviance is rounding error.
        if family.is_exponential:
            varies = null > 1e-12 * rows.weights.sum()
        else:
            varies = bool(self._survival) or np.ptp(rows.y - rows.offsets) > 0
        return fields | {
            "deviance": finite(deviance),
            "d2": finite(1 - deviance / null) if varies else None,
        }


def best_constant(family: Family, y: Floats, weights: Floats, offsets: Floats) -> Floats:
    """Returns the intercept of the model that has nothing else but the offsets."""
    start = family.link.forward(np.average(y, axis=0, weights=weights))
    if not np.isfinite(start).all() or (family.is_exponential and not offsets.any()):
        return start.clip(-700, 700) if family.is_exponential else start
    from scipy.optimize import brentq  # It is slow to load.

    def gradient(intercept: float) -> float:
        return float(
            weights @ family.derivatives(y, intercept + offsets, family.parameter)[0][:, 0]
        )

    centre = float(start[0] - offsets.mean())
    step = 1.0 if family.is_exponential else float(np.ptp(y - offsets))
    for _ in range(10):
        if step and gradient(centre - step) <= 0 <= gradient(centre + step):
            return np.array(
                [brentq(gradient, centre - step, centre + step, xtol=1e-14 * step, disp=False)]
            )
        step *= 2
    return np.array([centre if step == 0 else np.nan])
