"""Quantile regression's check loss."""

from typing import Any

import numpy as np

from solvers.families.family import Family
from solvers.families.links import IDENTITY


class Quantile(Family):
    """d/2 = τ·r for a residual r above the fit, and (τ − 1)·r below it. The parameter is τ."""

    name = "quantile"
    link = IDENTITY
    is_exponential = False
    can_separate = False

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        return np.maximum(parameter * (y - eta), (parameter - 1) * (y - eta))

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        """At a row that is fitted exactly, this gradient is one of many subgradients."""
        return 1.0 * (eta > y) - parameter, 0.0 * eta
