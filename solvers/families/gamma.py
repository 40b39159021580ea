"""The gamma family."""

from typing import Any

import numpy as np
from numpy import exp
from scipy import special

from solvers.arrays import Floats, Mask
from solvers.families.family import Family
from solvers.families.links import LOG


class Gamma(Family):
    """Positive amounts, with the log link: d = 2·(y/μ − log(y/μ) − 1), and variance μ²."""

    name = "gamma"
    link = LOG
    domain = "above 0"
    has_dispersion = True
    can_separate = False

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        return y * exp(-eta) + eta

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        ratio = y * exp(-eta)
        return 1 - ratio, ratio

    def in_domain(self, y: Floats) -> Mask:
        return y > 0

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def saturated_log_likelihood(self, y: Floats, weights: Floats, dispersion: float) -> Floats:
        shape = weights / dispersion
        return shape * (np.log(shape) - 1) - special.gammaln(shape) - np.log(y)
