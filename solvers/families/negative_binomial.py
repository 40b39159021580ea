"""The negative binomial family."""

from typing import Any

from numpy import exp, log1p

from solvers.arrays import Floats, Mask
from solvers.families.family import Family
from solvers.families.links import LOG


class NegativeBinomial(Family):
    """Overdispersed counts, with the log link and variance μ + μ²/θ. The parameter is θ.

    d/2 = y·log(y/μ) − (y + θ)·log((y + θ)/(μ + θ)). Written in μ/θ, it stays exact as θ grows.
    """

    name = "negative-binomial"
    link = LOG
    domain = "0 or more"

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        return (y + parameter) * log1p(exp(eta) / parameter) - y * eta

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        mean = exp(eta)
        damping = 1 / (1 + mean / parameter)
        return (mean - y) * damping, mean * damping * (1 + y / parameter) * damping

    def in_domain(self, y: Floats) -> Mask:
        return y >= 0

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.parameter
