"""A fit's linear predictor on its own training rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.fitting import objective_on
from solvers.results import Fit, Points


@dataclass(frozen=True)
class LinearPredictor:
    """Gives a block's η, (rows, outputs), with the offset. It is light to send to a worker."""

    coefficients: Floats
    intercepts: Floats
    means: Floats  # of the terms

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls(fit.coefficients, fit.intercepts, fit.summary.means[: fit.coefficients.shape[1]])

    @classmethod
    def null(cls, rows: Rows, config: FitConfig) -> Self:
        """The best model of the config's family that has no terms."""
        bare = replace(rows.transformed(_without_terms), dense_terms=1, sparse_terms=0)
        bare = replace(bare, categories=(), indicators=0)
        plain = FitConfig("ridge", (1.0,), intercept=config.intercept, family=config.family)
        objective = objective_on(bare, plain)
        [intercepts] = objective.intercepts(objective.path(Points(np.ones(1)))[0])
        return cls(np.zeros((rows.outputs, rows.terms)), intercepts, np.zeros(rows.terms))

    def __call__(self, block: Block) -> Floats:
        dense = block.dense.shape[1]
        eta = self.filled(block) @ self.coefficients[:, :dense].T + self.intercepts
        if block.sparse is not None:
            eta += block.sparse @ self.coefficients[:, dense:].T
        return eta if block.offset is None else eta + block.offset[:, None]

    def filled(self, block: Block) -> Floats:
        """The dense terms, with the training means in place of missing values."""
        missing, means = np.isnan(block.dense), self.means[: block.dense.shape[1]]
        return np.where(missing, means, block.dense) if missing.any() else block.dense

    def outcomes(self, rows: Rows) -> Floats:
        """Three arrays for a model of one output: the targets, η and the weights."""
        return np.hstack(list(rows.map(self._outcomes)))

    def _outcomes(self, block: Block) -> Floats:
        return np.array([block.y[:, 0], self(block)[:, 0], block.weights])


def _without_terms(block: Block) -> Block:
    return replace(block, dense=np.zeros((len(block.y), 1)), sparse=None)
