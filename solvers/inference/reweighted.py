"""The sampling theory of a family whose loss is a sum over rows, each with one linear predictor.

At its optimum such a fit is a weighted least-squares fit, so it shares that machinery.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.families import Family, Poisson
from solvers.inference.likelihood import likelihood_of
from solvers.inference.linear_predictors import LinearPredictor
from solvers.inference.sampling import Sampling
from solvers.inference.sandwich import Sandwich, WeightedSandwich
from solvers.inference.whitening import Basis, whitening_of
from solvers.results import Fit, Likelihood

Curvature = Callable[[Floats, Floats], Floats]  # of the loss in η, from the targets and η

_NOTABLE = 1.5  # a dispersion that widens standard errors by over a fifth
_LEAST_CURVATURE = 1e-200  # A part whose weights were all zero would have no moments.


class ReweightedSampling(Sampling):
    """Classical errors rest on the expected information, and sandwiches on the observed."""

    def __init__(self, rows: Rows, config: FitConfig, fit: Fit) -> None:
        assert config.family is not None
        self.rows, self._config, self._family = rows, config, config.family
        self._predictor = LinearPredictor.of(fit)
        super().__init__(rows, whitening_of(self._reweighted(self._expected()), config))

    @cached_property
    def sigma(self) -> Floats:
        return np.sqrt([self._pearson_dispersion() if self._family.has_dispersion else 1.0])

    def overdispersion(self) -> float | None:
        if not isinstance(self._family, Poisson) or self.residual_df < 1:
            return None
        ratio = self._pearson_dispersion()
        return ratio if ratio > max(_NOTABLE, 1 + 4 * np.sqrt(2 / self.residual_df)) else None

    def likelihood(self) -> Likelihood:
        return likelihood_of(self.rows, self._config, self._predictor, float(self.sigma[0]) ** 2)

    def sandwich(self, basis: Basis) -> Sandwich:
        rows = self._reweighted(self._observed())
        whitening = whitening_of(rows, self._config)
        unit = np.array([rows.count / whitening.scaling.moments.weight])
        return WeightedSandwich(rows, whitening, basis, partial(_scores, rows.count), unit)

    def _pearson_dispersion(self) -> float:
        return sum(self._reweighted(self._expected()).map(_pearson)) / (self.residual_df or np.nan)

    def _expected(self) -> Curvature:
        return partial(_expected_curvature, self._family)

    def _observed(self) -> Curvature:
        return partial(_curvature, self._family)

    def _reweighted(self, curvature: Curvature) -> Rows:
        return self.rows.transformed(partial(_reweighted, self._family, self._predictor, curvature))


def _curvature(family: Family, y: Floats, eta: Floats) -> Floats:
    return family.derivatives(y, eta, family.parameter)[1]


def _expected_curvature(family: Family, y: Floats, eta: Floats) -> Floats:
    """The curvature is linear in the target, so its mean is its value at the target's mean."""
    return _curvature(family, family.link.inverse(eta), eta)


def _reweighted(
    family: Family, predictor: LinearPredictor, curvature: Curvature, block: Block
) -> Block:
    """The weights take the curvature, and the weighted slopes of the loss stand as the target."""
    y, eta = block.y[:, 0], predictor(block)[:, 0]
    slopes = block.weights * family.derivatives(y, eta, family.parameter)[0]
    weights = block.weights * np.maximum(curvature(y, eta), _LEAST_CURVATURE)
    # Gaps are filled first, since their means are under the row weights alone.
    return Block(predictor.filled(block), slopes[:, None], weights, block.sparse)


def _scores(count: int, block: Block) -> Floats:
    return block.y / count


def _pearson(block: Block) -> float:
    return float(np.sum(block.y[:, 0] ** 2 / block.weights))
