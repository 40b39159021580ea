"""The binomial family: logistic regression."""

from typing import Any

import numpy as np
from numpy import exp, log1p

from solvers.arrays import Floats, Mask
from solvers.families.family import Family
from solvers.families.links import LOGIT


class Binomial(Family):
    """Targets of 0 or 1, with the logit link: d = −2·log P(y), and variance μ·(1 − μ).

    The formulas go by the less likely outcome, so that a tiny probability keeps its digits.
    """

    name = "binomial"
    link = LOGIT
    domain = "0 or 1"

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        return log1p(exp(-np.abs(eta))) + ((eta > 0) - y) * eta

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        odds = exp(-np.abs(eta))
        unlikely = odds / (1 + odds)
        return ((eta > 0) - y) + (1.0 - 2.0 * (eta > 0)) * unlikely, unlikely * (1 - unlikely)

    def in_domain(self, y: Floats) -> Mask:
        return (y == 0) | (y == 1)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)
