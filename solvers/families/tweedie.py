"""The Tweedie family."""

from typing import Any

import numpy as np
from numpy import exp
from scipy import special

from solvers.arrays import Floats, Mask
from solvers.families.family import Family
from solvers.families.links import LOG


class Tweedie(Family):
    """Amounts that are often 0, with the log link and variance μᵖ. The parameter is the power p.

    For 1 < p < 2: d/2 = y^(2−p)/((1−p)(2−p)) − y·μ^(1−p)/(1−p) + μ^(2−p)/(2−p).
    """

    name = "tweedie"
    link = LOG
    domain = "0 or more"
    has_dispersion = True

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        falling, rising = y * exp((1 - parameter) * eta), exp((2 - parameter) * eta)
        return falling / (parameter - 1) + rising / (2 - parameter)

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        falling, rising = y * exp((1 - parameter) * eta), exp((2 - parameter) * eta)
        return rising - falling, (2 - parameter) * rising + (parameter - 1) * falling

    def in_domain(self, y: Floats) -> Mask:
        return y >= 0

    def variance(self, mean: Floats) -> Floats:
        return mean**self.parameter

    def saturated_log_likelihood(self, y: Floats, weights: Floats, dispersion: float) -> Floats:
        """The density's series is Wright's generalised Bessel function (Dunn and Smyth, 2005)."""
        power, scale, amount = self.parameter, dispersion / weights, np.where(y > 0, y, 1.0)
        shape = (2 - power) / (power - 1)
        argument = (amount / (scale * (power - 1))) ** shape / (scale * (2 - power))
        series = special.log_wright_bessel(shape, 0.0, argument) - np.log(amount)
        return np.where(y > 0, series - self.saturated_loss(y) / scale, 0.0)
