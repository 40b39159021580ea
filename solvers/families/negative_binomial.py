"""The negative binomial family."""

from typing import Any, Self

import numpy as np
from numpy import exp, log1p
from scipy import special

from solvers.arrays import Floats, Mask
from solvers.families.family import Family
from solvers.families.links import LOG

_LEAST_THETA = 1e-8
_POISSON_THETA = 1e6  # times the mean count; the extra variance is then a millionth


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

    def saturated_log_likelihood(self, y: Floats, weights: Floats, dispersion: float) -> Floats:
        theta = self.parameter
        coefficient = -special.betaln(theta, y + 1) - np.log(theta + y)
        return weights * (
            coefficient + special.xlogy(y, y / theta) - (y + theta) * log1p(y / theta)
        )

    def estimate(self, y: Floats, eta: Floats, weights: Floats) -> Self:
        """θ by maximum likelihood. Counts that vary no more than Poisson's get a very large one."""
        from scipy.optimize import brentq  # Serving imports this module, and has no use for it.

        mean, (counts, places) = exp(eta.clip(-300, 300)), np.unique(y, return_inverse=True)
        totals = np.bincount(places, weights)

        def score(log_theta: float) -> float:
            theta = exp(log_theta)
            rest = (mean - y) / (mean + theta) - log1p(mean / theta)
            return theta * (totals @ _digamma_gain(theta, counts) + weights @ rest)

        low, high = np.log([_LEAST_THETA, _POISSON_THETA * max(totals @ counts / totals.sum(), 1)])
        near = np.clip(np.log(self.parameter or 1.0) + np.array([-0.1, 0.1]), low, high)
        for start, stop in (near, (low, high)):
            if (first := score(start)) > 0 > score(stop):
                return type(self)(float(exp(brentq(score, start, stop, xtol=1e-12))))
        return type(self)(float(exp(high if first > 0 else low)))

    def first_estimate(self, y: Floats, offsets: Floats, weights: Floats) -> Self:
        rate = np.log(max(float(weights @ y), 1e-300)) - special.logsumexp(offsets, b=weights)
        return self.estimate(y, rate + offsets, weights)


def _digamma_gain(theta: float, y: Floats) -> Floats:
    """ψ(θ + y) − ψ(θ). For a large θ the difference would cancel, so it comes from the series."""
    if theta < 1e3:
        return special.digamma(theta + y) - special.digamma(theta)
    step = y / theta / (theta + y)
    return log1p(y / theta) + step / 2 + step * (1 / theta + 1 / (theta + y)) / 12
