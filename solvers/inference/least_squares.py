"""The sampling theory of ordinary least squares."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from solvers.arrays import EPSILON, Floats
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling, chunks
from solvers.inference.sampling import Sampling
from solvers.inference.sandwich import Sandwich, WeightedSandwich
from solvers.inference.whitening import Basis, whitening_of
from solvers.quadratic.refinement import ExtendedResiduals
from solvers.quadratic.squared_errors import residuals
from solvers.results import Fit, Likelihood

_RESIDUAL_ROUNDING = 1e-10  # of their size; past it, they are worked out in twice the precision


@dataclass(frozen=True)
class Residuals:
    """Gives a block's residuals, (rows, outputs). `exact` outputs get twice the precision."""

    scaling: Scaling
    coefficients: Floats
    exact: tuple[int, ...] = ()

    def __call__(self, block: Block) -> Floats:
        scaling, varying = self.scaling, self.scaling.varying
        coefficients = self.coefficients[:, varying]
        found = residuals(scaling, varying, coefficients[None], block)[:, 0]
        for output in self.exact:
            found[:, output] = ExtendedResiduals(
                scaling, output, varying, coefficients[output]
            ).evaluate(block)[0]
        return found

    def summed(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each output's mean square, and the sum of the logs of the weights."""
        mean, squares, logs = sum(rows.map(self._sums), np.zeros((3, rows.outputs)))
        # Exact residuals are about the rounded means; their own mean belongs to the intercept.
        return np.maximum(squares - self.scaling.intercept * mean**2, 0.0), logs

    def _sums(self, block: Block) -> Floats:
        sums = np.zeros((3, block.y.shape[1]))
        for piece in chunks(block, block.dense.shape[1] + block.y.shape[1], 1024):
            share, found = self.scaling.relative_weights(piece), self(piece)
            sums[:2] += share @ found, share @ found**2
        sums[2] = 0.0 if block.weight is None else np.log(block.weight).sum()
        return sums


class LeastSquaresSampling(Sampling):
    """The weights are precisions, as in statsmodels' WLS."""

    def __init__(self, rows: Rows, config: FitConfig, fit: Fit) -> None:
        super().__init__(rows, whitening_of(rows, config))
        scaling = self.whitening.scaling
        self._residuals = Residuals(scaling, fit.coefficients)
        self._squares, self._log_weights = self._residuals.summed(rows)
        size = np.abs(fit.coefficients) @ scaling.norm + scaling.spread[rows.terms :]
        if (doubtful := EPSILON * size > _RESIDUAL_ROUNDING * np.sqrt(self._squares)).any():
            exact = tuple(np.flatnonzero(doubtful).tolist())
            self._residuals = Residuals(scaling, fit.coefficients, exact)
            self._squares = self._residuals.summed(rows)[0]

    @cached_property
    def sigma(self) -> Floats:
        weight = self.whitening.scaling.moments.weight
        return np.sqrt(self._squares * weight / (self.residual_df or np.nan))

    def likelihood(self) -> Likelihood:
        scaling, count = self.whitening.scaling, self.rows.count
        rss = self._squares * scaling.moments.weight
        tss = scaling.spread[scaling.terms :] ** 2 * scaling.moments.weight
        with np.errstate(divide="ignore"):
            logs = count * (np.log(2 * np.pi * rss / count) + 1)
        return Likelihood(rss, tss, (self._log_weights - logs) / 2)

    def sandwich(self, basis: Basis) -> Sandwich:
        spread = np.sqrt(np.where(self._squares > 0, self._squares, 1.0))
        scores = partial(_scores, self._residuals, spread)
        return WeightedSandwich(self.rows, self.whitening, basis, scores, spread)


def _scores(residuals_of: Residuals, spread: Floats, block: Block) -> Floats:
    return residuals_of(block) / spread * residuals_of.scaling.relative_weights(block)[:, None]
