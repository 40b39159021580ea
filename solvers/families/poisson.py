"""The Poisson family."""

from typing import Any

from numpy import exp
from scipy import special

from solvers.arrays import Floats, Mask
from solvers.families.family import Family
from solvers.families.links import LOG


class Poisson(Family):
    """Counts, with the log link: d = 2·(y·log(y/μ) − y + μ), and variance μ."""

    name = "poisson"
    link = LOG
    domain = "0 or more"

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        return exp(eta) - y * eta

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        mean = exp(eta)
        return mean - y, mean

    def in_domain(self, y: Floats) -> Mask:
        return y >= 0

    def variance(self, mean: Floats) -> Floats:
        return mean

    def saturated_log_likelihood(self, y: Floats, weights: Floats, dispersion: float) -> Floats:
        return weights * (special.xlogy(y, y) - y - special.gammaln(y + 1))
