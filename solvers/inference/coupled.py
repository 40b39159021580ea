"""The sampling theory of losses that couple their outputs or their rows: multinomial and Cox.

Their Hessians are taken on whitened terms, where they are well conditioned and of full rank.
"""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.errors import Unsolvable
from solvers.families import Family
from solvers.inference.likelihood import likelihood_of
from solvers.inference.linear_predictors import LinearPredictor
from solvers.inference.sampling import Sampling
from solvers.inference.whitening import Basis, Whitening, whitening_of
from solvers.newton.row_loss import DenseColumns, RowLoss, response_of
from solvers.results import Fit, Likelihood

MOST_COEFFICIENTS = 5000
_FLAT = 1e-13  # of the Hessian's largest eigenvalue; a direction with less is not estimated


class CoupledSampling(Sampling):
    def __init__(self, rows: Rows, config: FitConfig, fit: Fit) -> None:
        assert config.family is not None
        if rows.outputs * rows.terms > MOST_COEFFICIENTS:
            raise Unsolvable(
                f"Standard errors are limited to {MOST_COEFFICIENTS:,} coefficients in this "
                "family. Use fewer features, levels or classes."
            )
        self._config, self._family, self._predictor = config, config.family, LinearPredictor.of(fit)
        centred = config.intercept or not config.family.has_intercept
        super().__init__(rows, whitening_of(rows, replace(config, intercept=centred)))

    @property
    def size(self) -> int:
        return self._spread.shape[2]

    def likelihood(self) -> Likelihood:
        return likelihood_of(self.rows, self._config, self._predictor)

    def errors(self, basis: Basis) -> Floats:
        root, lengths = self.whitening.unit_root(basis)
        return np.array([np.linalg.norm(root @ each, axis=1) for each in self._spread]) * lengths

    def root(self, output: int) -> Floats:
        return self.whitening.root() @ self._spread[output]

    @abstractmethod
    def _hessian(self) -> Floats: ...

    @cached_property
    def _spread(self) -> Floats:
        """(outputs, rank + 1, size): a square root of the Hessian's pseudo-inverse.

        A shift of every class alike changes no probability, so the root is that of the
        coefficients that add up to zero.
        """
        values, vectors = linalg.eigh(self._hessian())
        kept = values > _FLAT * values[-1]
        shape = (self.rows.outputs, self.whitening.whiten.shape[1] + 1, np.count_nonzero(kept))
        return (vectors[:, kept] / np.sqrt(values[kept])).reshape(shape)

    @property
    def _inverse_hessian(self) -> Floats:
        flat = self._spread.reshape(self._spread.shape[0] * self._spread.shape[1], -1)
        return flat @ flat.T


def hessian_of(
    family: Family, whitening: Whitening, predictor: LinearPredictor, block: Block
) -> Floats:
    eta, response = predictor(block).T, response_of(block, 1.0)[0]
    loss = RowLoss(family, response, np.zeros(len(block.y)))
    design = DenseColumns(loss, whitening.columns(block).T)
    return family.hessian(design, response, eta, loss.derivatives(eta)[1])
