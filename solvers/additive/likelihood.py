"""The loss of an additive model's rows, in its linear predictor."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy  # It loads `optimize` on first use, so an idle worker does without it.
from scipy import special

from solvers.additive.bases import without_wild
from solvers.additive.config import AdditiveConfig, Sample
from solvers.arrays import Floats
from solvers.families import Family, Multinomial, NegativeBinomial
from solvers.families.links import LOG

THETA_RANGE = (1e-3, 1e6)


def unit_deviance(family: Family | None, targets: Floats, eta: Floats) -> Floats:
    return ((targets - eta) ** 2)[0] if family is None else family.unit_deviance(targets.T, eta.T)


def tamed(targets: Floats) -> Floats:
    """One output's targets, with each wild one moved to the nearest that is not."""
    ordered = without_wild(np.sort(targets[0]))
    return targets.clip(ordered[0], ordered[-1])


class Likelihood:
    """A family on a sample. Here η leaves out the offset and `centre`, and is in units of `scale`.

    Under squared error a wild target is tamed, so that it cannot drag the fit.
    """

    def __init__(self, sample: Sample, config: AdditiveConfig) -> None:
        self.family = family = config.family
        self.estimates_theta = config.estimate_theta
        self.weights = weights = sample.weights / sample.weights.mean()
        self.targets, self.scale = sample.targets, 1.0
        self.wild_rows = np.zeros(0, np.intp)
        self.is_coupled = isinstance(family, Multinomial)
        if family is None:
            given = sample.targets - sample.offset
            net = tamed(given)
            self.wild_rows = np.flatnonzero(net != given)
            self.centre = np.average(net, 1, weights)
            net -= self.centre
            self.scale = float(np.sqrt(np.average(net[0] ** 2, weights=weights))) or 1.0
            self.targets, self._base = net / self.scale, np.zeros((1, 1))
            return
        # A fold may lack a class, or any count above 0.
        totals = np.maximum(self.targets @ weights, 1e-3 * (self.targets @ weights == 0))
        if family.link is LOG:
            self.centre = np.log(totals) - special.logsumexp(sample.offset, b=weights)
        else:
            self.centre = family.link.forward(np.minimum(totals / len(sample), 1 - 1e-9))
        self._base = self.centre[:, None] + sample.offset

    def loss(self, eta: Floats) -> float:
        """Half the deviance."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.weights @ unit_deviance(self.family, self.targets, eta + self._base) / 2

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        """The weighted gradient, and the curvature of each output with the others held fixed."""
        if self.family is None:
            return self.weights * (eta - self.targets), self.weights[None]
        if self.is_coupled:
            means = self._probabilities(eta)
            first, second = means - self.targets, means * (1 - means)
        else:
            first, second = self.family.derivatives(
                self.targets, eta + self._base, self.family.parameter
            )
        return self.weights * first, self.weights * second

    def hessian_at(self, eta: Floats) -> Callable[[Floats], Floats]:
        """The function that multiplies a change of η by the loss's Hessian."""
        if not self.is_coupled:
            return partial(np.multiply, self.derivatives(eta)[1])
        means = self._probabilities(eta)
        return lambda change: self.weights * means * (change - (means * change).sum(axis=0))

    def pearson(self, eta: Floats) -> float | None:
        """Pearson's statistic, or None for classes, whose dispersion is 1."""
        if self.family is None:
            return 2 * self.loss(eta)
        if self.family.link is not LOG:
            return None
        mean = np.exp(eta + self._base)[0]
        return float(self.weights @ ((self.targets[0] - mean) ** 2 / self.family.variance(mean)))

    @property
    def least_dispersion(self) -> float:
        """Counts may be overdispersed. An exact fit must leave a penalty that rounding spares."""
        if self.family is None or self.family.has_dispersion:
            return 1e-12 * len(self.weights)
        return 1.0

    def update_theta(self, eta: Floats) -> None:
        """Move the negative binomial's θ to its maximum likelihood at these means."""
        if not self.estimates_theta:
            return
        y, mean = self.targets[0], np.exp(eta + self._base)[0]

        def negative_log_likelihood(log_theta: float) -> float:
            theta = np.exp(log_theta)
            ways = special.gammaln(y + theta) - special.gammaln(theta) - y * log_theta
            return float(self.weights @ ((y + theta) * np.log1p(mean / theta) - ways))

        best = scipy.optimize.minimize_scalar(
            negative_log_likelihood, bounds=np.log(THETA_RANGE), options={"xatol": 1e-3}
        )
        self.family = NegativeBinomial(float(np.exp(best.x)))

    def _probabilities(self, eta: Floats) -> Floats:
        return special.softmax(eta + self._base, axis=0)
