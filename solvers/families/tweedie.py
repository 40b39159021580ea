"""The Tweedie family."""

from typing import Any

from numpy import exp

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
