"""Huber's robust loss."""

from typing import Any, Self

import numpy as np

from solvers.arrays import Floats
from solvers.families.family import Family
from solvers.families.links import IDENTITY

_EFFICIENT = 1.345  # standard deviations; the fit is then 95% as efficient as OLS on normal errors
_QUARTILE = 0.6744897501960817  # of the standard normal distribution
_LEAST_SCALE = 1e-5  # of the target's own


class Huber(Family):
    """d/2 = r²/2 for a residual r within δ, and δ·(|r| − δ/2) beyond. The parameter is δ."""

    name = "huber"
    link = IDENTITY
    is_exponential = False
    can_separate = False

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        size = np.abs(y - eta)
        within = np.minimum(size, parameter)
        return within * (size - within / 2)

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        size = np.abs(eta - y)
        # Beyond δ the curvature is 0. A trace of it keeps each step finite, at the same optimum.
        beyond = 1e-3 * parameter / np.maximum(size, parameter)
        gradient = np.minimum(np.maximum(eta - y, -parameter), parameter)
        return gradient, np.maximum(1.0 * (size <= parameter), beyond)

    def estimate(self, y: Floats, eta: Floats, weights: Floats) -> Self:
        """δ is 1.345 standard deviations, as the median absolute residual measures them.

        That median is 0 if most rows are fitted exactly, so it has a floor.
        """
        size = max(_median(np.abs(y - eta), weights), _LEAST_SCALE * _spread(y, weights))
        return type(self)(_EFFICIENT * size / _QUARTILE)

    def first_estimate(self, y: Floats, offsets: Floats, weights: Floats) -> Self:
        """Most targets may be equal, and a δ at its floor would make the first fit crawl."""
        y = y - offsets
        size, spread = _median(np.abs(y - _median(y, weights)), weights), _spread(y, weights)
        size = size if size > _LEAST_SCALE * spread else spread
        return type(self)(_EFFICIENT * size / _QUARTILE)


def _spread(y: Floats, weights: Floats) -> float:
    """Gives the median distance from the median, among the values that differ from it."""
    gaps = np.abs(y - _median(y, weights))
    return _median(gaps[gaps > 0], weights[gaps > 0]) if gaps.any() else 1.0


def _median(values: Floats, weights: Floats) -> float:
    """It lies halfway between the two middle values where those differ."""
    low, high = (
        np.quantile(sign * values, 0.5, weights=weights, method="inverted_cdf") for sign in (1, -1)
    )
    return float(low / 2 - high / 2)
