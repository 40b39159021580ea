"""The sampling theory of Huber's loss and of quantile regression, which assume no distribution."""

from functools import cached_property, partial

import numpy as np
from scipy import special

from solvers.arrays import Floats
from solvers.inference.reweighted import Curvature, ReweightedSampling

_TRACE = 1e-12  # of the curvature, where there is none, so that no term loses all its rows


class _LocationSampling(ReweightedSampling):
    """Classical errors take the residuals to have one distribution, whatever the features."""

    @cached_property
    def _residuals(self) -> tuple[Floats, Floats]:
        """The residuals, and the rows' weights."""
        y, eta, weights = self._predictor.outcomes(self.rows)
        return y - eta, weights

    def _expected(self) -> Curvature:
        return _constant


class HuberSampling(_LocationSampling):
    """Classical errors have Huber's (1973) correction, which statsmodels calls H1."""

    @cached_property
    def sigma(self) -> Floats:
        (residuals, weights), delta = self._residuals, self._family.parameter
        inside = np.average(_inside(delta, residuals, 0.0), weights=weights)
        correction = 1 + self.size / self.rows.count * (1 - inside) / inside
        squares = weights @ np.square(residuals.clip(-delta, delta)) / (self.residual_df or np.nan)
        return np.array([correction * np.sqrt(squares) / inside])

    def _observed(self) -> Curvature:
        return partial(_inside, self._family.parameter)


class QuantileSampling(_LocationSampling):
    """The residuals' density at zero stands for the curvature, as in Powell's (1991) sandwich."""

    @cached_property
    def sigma(self) -> Floats:
        (residuals, weights), level = self._residuals, self._family.parameter
        density = np.average(_density(self._bandwidth, residuals, 0.0), weights=weights)
        variance = level * (1 - level) * weights.mean() if self.residual_df else np.nan
        return np.array([np.sqrt(variance) / density])

    def _observed(self) -> Curvature:
        return partial(_density, self._bandwidth)

    @cached_property
    def _bandwidth(self) -> float:
        """Hall and Sheather's (1988), in the units of the residuals."""
        residuals, level = self._residuals[0], self._family.parameter
        z = special.ndtri(level)
        shape = 1.5 * np.exp(-(z**2)) / (2 * np.pi) / (2 * z**2 + 1)
        span = np.cbrt(special.ndtri(0.975) ** 2 * shape / len(residuals))
        span = min(span, 0.99 * level, 0.99 * (1 - level))
        deviation, between = residuals.std(), np.ptp(np.quantile(residuals, [0.25, 0.75])) / 1.34
        # Where most rows are fitted exactly, the quartiles differ by rounding alone.
        spread = between if 1e-9 * deviation < between < deviation else deviation
        width = spread * (special.ndtri(level + span) - special.ndtri(level - span))
        return float(max(width, 1e-100))


def _constant(y: Floats, eta: Floats) -> Floats:
    return np.ones(len(y))


def _inside(delta: float, y: Floats, eta: Floats | float) -> Floats:
    return np.where(np.abs(y - eta) <= delta, 1.0, _TRACE)


def _density(bandwidth: float, y: Floats, eta: Floats | float) -> Floats:
    """Epanechnikov's kernel."""
    return 0.75 * np.maximum(1 - np.square((y - eta) / bandwidth), _TRACE) / bandwidth
