"""Prediction intervals. What they need is learnt once, and kept as a plain dict."""

from math import ceil
from typing import Any

import numpy as np

from service.errors import Invalid
from service.serving.linear import Linear
from service.serving.predictor import Predictor
from service.tables.encoding.encoding import Inputs
from solvers.arrays import Floats
from solvers.results import Inference

State = dict[str, Any]

_KEPT_RESIDUALS = 20_000


def exact_state(inference: Inference) -> State:
    return {
        "method": "exact",
        "root": np.ascontiguousarray(inference.root[1:, :-1]),
        "centre": inference.centre,
        "centre_leverage": float(inference.centre_leverage),
        "sigma": inference.sigma,
        "residual_df": int(inference.residual_df),
    }


def conformal_state(residuals: Floats) -> State:
    """From out-of-fold residuals, (rows, outputs); a row of NaN was never held out."""
    sizes = np.sort(abs(residuals[~np.isnan(residuals).any(axis=1)]), axis=0)
    ranks = np.linspace(1, len(sizes), min(len(sizes), _KEPT_RESIDUALS)).round().astype(np.int64)
    return {"method": "conformal", "ranks": ranks, "sizes": sizes[ranks - 1], "count": len(sizes)}


class ExactInterval:
    """ŷ ± t·σ·√(1/w + h), for a row of weight w and leverage h."""

    def __init__(self, predictor: Predictor, state: State, level: float) -> None:
        from scipy.special import stdtrit

        if state["residual_df"] < 1:
            detail = "The model has as many terms as rows, so its noise is unknown. Add rows."
            raise Invalid("too_few_rows", detail)
        encoding, root, centre = predictor.encoding, state["root"], state["centre"]
        dense = encoding.dense_terms
        base = -centre[dense:] @ root[dense:]
        self._whitened = Linear(encoding, root, predictor.means, centre[:dense], base)
        self._floor, self._usual_weight = state["centre_leverage"], predictor.mean_weight
        self._scale = -stdtrit(state["residual_df"], (1 - level) / 2) * state["sigma"]
        self.cells = root.shape[1] * (1 + len(encoding.factors))

    def half_widths(self, inputs: Inputs, weights: Floats | None) -> Floats:
        leverage = self._floor + np.square(self._whitened(inputs)).sum(axis=1)
        noise = 1 / (self._usual_weight if weights is None else weights)
        return (
            np.sqrt(noise + np.where(np.isnan(leverage), np.inf, leverage))[:, None] * self._scale
        )


class ConformalInterval:
    """ŷ ± the ⌈(n + 1)·level⌉-th smallest of n held-out absolute residuals."""

    cells = 1

    def __init__(self, state: State, level: float) -> None:
        count = state["count"]
        rank = max(1, ceil((count + 1) * level - 1e-9))
        if rank > count:
            detail = (
                f"{count:,} held-out rows cannot vouch for an interval of {level:g}. Ask for "
                f"{count}/{count + 1} or less, or train on more rows."
            )
            raise Invalid("too_few_rows", detail)
        self._size: Floats = state["sizes"][np.searchsorted(state["ranks"], rank)]

    def half_widths(self, inputs: Inputs, weights: Floats | None) -> Floats:
        return self._size


def interval_of(
    predictor: Predictor, state: State, level: float
) -> ExactInterval | ConformalInterval:
    if state["method"] == "exact":
        return ExactInterval(predictor, state, level)
    return ConformalInterval(state, level)
