"""What the solvers need to know of a family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from solvers.arrays import Floats, Mask
from solvers.families.links import LOG, Link


class Design(Protocol):
    """Some rows of terms, of which a Hessian is wanted."""

    def gram(self, weights: Floats) -> Floats:
        """The terms' cross-products under row weights that are not negative."""


@dataclass(frozen=True)
class Family:
    """A loss in the linear predictor η, with its link and the targets that it admits.

    `loss` and `derivatives` are written once. numpy runs them on arrays, and numba compiles them
    for single values, so they may use only arithmetic, ufuncs, and the names `exp` and `log1p`.
    """

    parameter: float = 0.0

    name: ClassVar[str]
    link: ClassVar[Link]
    domain: ClassVar[str] = "a number"  # completes "Each target must be …"
    # Whether the gradient is (μ − y) times a function of η, as in an exponential dispersion model.
    is_exponential: ClassVar[bool] = True
    has_dispersion: ClassVar[bool] = False  # if not, standard errors take it to be 1
    has_intercept: ClassVar[bool] = True
    can_separate: ClassVar[bool] = True  # an unpenalised fit may have no finite optimum
    # A loss that couples outputs or rows has a loop of its own here; see kernels/families.py.
    loop: ClassVar[Callable[..., None] | None] = None

    @staticmethod
    def loss(y: Any, eta: Any, parameter: float) -> Any:
        """Half the unit deviance, up to a term in y alone."""
        raise NotImplementedError

    @staticmethod
    def derivatives(y: Any, eta: Any, parameter: float) -> tuple[Any, Any]:
        """The gradient and the curvature of the loss in η."""
        raise NotImplementedError

    def in_domain(self, y: Floats) -> Mask:
        return np.isfinite(y)

    def variance(self, mean: Floats) -> Floats:
        """The variance function V(μ) of an exponential dispersion model."""
        raise NotImplementedError

    def saturated_loss(self, y: Floats) -> Floats:
        """The least that `loss` can be for each target."""
        if self.link is not LOG:
            return np.zeros(y.shape)
        return self.loss(y, np.log(np.where(y > 0, y, 1.0)), self.parameter) * (y > 0)

    def saturated_log_likelihood(self, y: Floats, weights: Floats, dispersion: float) -> Floats:
        """Each row's weighted log-likelihood under a perfect fit; NaN if there is none."""
        return np.full(len(y), 0.0 if self.link.name in ("logit", "softmax") else np.nan)

    def estimate(self, y: Floats, eta: Floats, weights: Floats) -> Self:
        """The family with the parameter that suits these predictions, if that can be estimated."""
        raise NotImplementedError

    def first_estimate(self, y: Floats, offsets: Floats, weights: Floats) -> Self:
        """The same before any fit, from a constant prediction."""
        raise NotImplementedError

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        """For arrays whose last axis runs over the outputs; the result lacks that axis."""
        with np.errstate(over="ignore"):
            excess = self.loss(y, eta, self.parameter) - self.saturated_loss(y)
        return 2 * np.maximum(excess[..., 0], 0.0)

    def hessian(self, design: Design, response: Floats, eta: Floats, curvature: Floats) -> Floats:
        """The Hessian of the weighted loss in the coefficients, output by output.

        `response` has the row weights and then the targets, each as a row, and `curvature` is what
        the compiled loop gave for `eta`.
        """
        return design.gram(curvature[0])

    def rough_hessian(
        self, design: Design, response: Floats, eta: Floats, curvature: Floats
    ) -> Floats:
        """A matrix near enough to the Hessian to steer Newton's steps."""
        return self.hessian(design, response, eta, curvature)
