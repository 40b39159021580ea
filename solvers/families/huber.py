"""Huber's robust loss."""

from typing import Any

import numpy as np

from solvers.families.family import Family
from solvers.families.links import IDENTITY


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
