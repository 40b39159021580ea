"""The sampling theory of the multinomial family."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from solvers.arrays import Floats, Indices
from solvers.data.rows import Block, Rows
from solvers.data.scaling import chunks
from solvers.families import Family
from solvers.inference.coupled import CoupledSampling, hessian_of
from solvers.inference.linear_predictors import LinearPredictor
from solvers.inference.sandwich import EXACT, Sandwich, cluster_errors, squared_influences
from solvers.inference.whitening import Basis, Whitening


class MultinomialSampling(CoupledSampling):
    def sandwich(self, basis: Basis) -> Sandwich:
        influences = _ClassInfluences(self.whitening, self._predictor, self._inverse_hessian)
        return _ClassSandwich(self.rows, influences, *self.whitening.unit_root(basis))

    def _hessian(self) -> Floats:
        work = partial(_chunked_hessian, self._family, self.whitening, self._predictor)
        return np.asarray(sum(self.rows.map(work)))


def _chunked_hessian(
    family: Family, whitening: Whitening, predictor: LinearPredictor, block: Block
) -> Floats:
    pieces = chunks(block, len(whitening.whiten), 4096)
    return np.asarray(sum(hessian_of(family, whitening, predictor, piece) for piece in pieces))


@dataclass(frozen=True)
class _ClassInfluences:
    """Gives each row's influence on the whitened coefficients: (rows, classes, rank + 1)."""

    whitening: Whitening
    predictor: LinearPredictor
    inverse_hessian: Floats

    def __call__(self, block: Block) -> Floats:
        chances = special.softmax(self.predictor(block), axis=1)
        return self._of(block.weights[:, None] * (block.y - chances), self.whitening.columns(block))

    def leaving_out(self, root: Floats, block: Block) -> tuple[Floats, float]:
        """A block's part of the HC3 variances, and the least determinant of `I − leverage`.

        As for one output, HC3 sums the squares of the Newton steps that follow each row's removal.
        """
        classes, least_free = block.y.shape[1], 1.0
        variances = np.zeros((classes, len(root)))
        for piece in chunks(block, classes * len(self.inverse_hessian)):
            z, weights = self.whitening.columns(piece), piece.weights[:, None]
            chances = special.softmax(self.predictor(piece), axis=1)
            curvature = (weights * chances)[:, :, None] * (np.eye(classes) - chances[:, None])
            half = z @ self.inverse_hessian.reshape(classes, z.shape[1], -1)
            forms = np.einsum("kilj,ij->ikl", half.reshape(classes, len(z), classes, -1), z)
            free = np.eye(classes) - curvature @ forms
            if (least_free := min(least_free, float(np.linalg.det(free).min()))) <= EXACT:
                break
            scores = np.linalg.solve(free, (weights * (piece.y - chances))[:, :, None])[:, :, 0]
            variances += squared_influences(self._of(scores, z), root)
        return variances, least_free

    def _of(self, scores: Floats, z: Floats) -> Floats:
        products = scores[:, :, None] * z[:, None]
        return (products.reshape(len(z), -1) @ self.inverse_hessian).reshape(products.shape)


@dataclass(frozen=True)
class _ClassSandwich:
    rows: Rows
    influences: _ClassInfluences
    root: Floats
    lengths: Floats

    def hc3_errors(self) -> Floats | None:
        work = partial(self.influences.leaving_out, self.root)
        squares, free = zip(*self.rows.map(work), strict=True)
        return np.sqrt(sum(squares)) * self.lengths if min(free) > EXACT else None

    def clustered_errors(self, clusters: Indices) -> Floats:
        return cluster_errors(self.rows, self.influences, clusters, self.root) * self.lengths
