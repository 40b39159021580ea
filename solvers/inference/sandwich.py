"""Sandwich standard errors, which sum the squared influence of each row or of each cluster.

See MacKinnon and White (1985) for HC3, and Liang and Zeger (1986) for clusters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats, Indices
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling, chunks
from solvers.inference.whitening import Basis, Whitening
from solvers.quadratic.rank_revealing import SAFE_CONDITION

EXACT = 1e-10  # A row whose leverage is this near 1 is fitted exactly.
_CLUSTERS_AT_ONCE = 2048


class Sandwich(Protocol):
    """Errors have the shape (outputs, 1 + terms)."""

    def hc3_errors(self) -> Floats | None:
        """None if a row is fitted exactly, since the fit without it is then undefined."""

    def clustered_errors(self, clusters: Indices) -> Floats: ...


@dataclass(frozen=True)
class WeightedSandwich:
    """The sandwich of a loss whose curvature at each row is that row's weight."""

    rows: Rows
    whitening: Whitening
    basis: Basis
    # It gives a block's (rows, outputs) slopes of the loss in η, over the total weight and `unit`.
    scores: Callable[[Block], Floats]
    unit: Floats  # It keeps their squares from overflowing.

    def hc3_errors(self) -> Floats | None:
        if _suits_sparse_products(self.rows, self.whitening):
            inverse, bread = _sparse_bread(self.whitening, self.rows.dense_terms, self.basis)
            work = partial(_sparse_part, self.whitening.scaling, inverse, bread, self.scores)
            lengths = np.ones(1)
        else:
            root, lengths = self.whitening.unit_root(self.basis)
            work = partial(_dense_part, self.whitening, root, self.scores)
        squares, free = zip(*self.rows.map(work), strict=True)
        if min(free) <= max(EXACT, 100 * self.whitening.factor.noise):
            return None
        return np.sqrt(sum(squares)) * lengths * self.unit[:, None]

    def clustered_errors(self, clusters: Indices) -> Floats:
        root, lengths = self.whitening.unit_root(self.basis)
        influences = partial(_influences, self.whitening, self.scores)
        errors = cluster_errors(self.rows, influences, clusters, root)
        return errors * lengths * self.unit[:, None]


def cluster_errors(
    rows: Rows, influences: Callable[[Block], Floats], clusters: Indices, root: Floats
) -> Floats:
    """`influences` gives each row's on the whitened coefficients: (rows, outputs, rank + 1)."""
    width = rows.outputs * root.shape[1]
    totals = np.zeros((clusters.max() + 1, width))
    for present, sums in rows.map(partial(_cluster_sums, influences, width), clusters):
        totals[present] += sums
    totals = totals.reshape(len(totals), rows.outputs, -1)
    pieces = np.array_split(totals, len(totals) // _CLUSTERS_AT_ONCE + 1)
    return np.sqrt(sum(squared_influences(piece, root) for piece in pieces))


def squared_influences(whitened: Floats, root: Floats) -> Floats:
    """Their sum for each output and coefficient."""
    moves = (whitened.reshape(-1, root.shape[1]) @ root.T).reshape(*whitened.shape[:2], -1)
    return np.einsum("ikj,ikj->kj", moves, moves)


def _cluster_sums(
    influences: Callable[[Block], Floats], width: int, block: Block, clusters: Indices
) -> tuple[Indices, Floats]:
    present, places = np.unique(clusters, return_inverse=True)
    sums, done = np.zeros((len(present), width)), 0
    for piece in chunks(block, width, 1024):
        count = len(piece.y)
        touched, members = np.unique(places[done : (done := done + count)], return_inverse=True)
        membership = sp.csr_array((np.ones(count), (members, np.arange(count))))
        sums[touched] += membership @ influences(piece).reshape(count, width)
    return present, sums


def _influences(whitening: Whitening, scores: Callable[[Block], Floats], block: Block) -> Floats:
    return scores(block)[:, :, None] * whitening.columns(block)[:, None]


def _dense_part(
    whitening: Whitening, root: Floats, scores: Callable[[Block], Floats], block: Block
) -> tuple[Floats, float]:
    """A block's part of the HC3 variances, and the least `1 − leverage` among its rows."""
    variances, least_free = np.zeros((block.y.shape[1], len(root))), 1.0
    for piece in chunks(block, len(root), 1024):
        z = whitening.columns(piece)
        free = 1.0 - whitening.scaling.relative_weights(piece) * np.einsum("ij,ij->i", z, z)
        squares = np.square(scores(piece) / np.maximum(free, EXACT)[:, None])
        variances += squares.T @ np.square(z @ root.T)
        least_free = min(least_free, float(free.min()))
    return variances, least_free


def _suits_sparse_products(rows: Rows, whitening: Whitening) -> bool:
    """They need the covariance itself, which squares the root's condition and its scale."""
    moderate = np.abs(np.log10(whitening.scaling.norm)).max() < 50
    many = rows.sparse_terms > max(rows.dense_terms, 100)
    return bool(many and moderate and whitening.factor.condition <= SAFE_CONDITION)


def _sparse_bread(whitening: Whitening, dense_terms: int, basis: Basis) -> tuple[Floats, Floats]:
    """The inverse Gram matrix of a column of ones, the centred dense terms and the sparse ones.

    The second matrix takes the scores of those columns to the coefficients.
    """
    scaling = whitening.scaling
    uncentred = np.where(np.arange(scaling.terms) < dense_terms, 0.0, whitening.centre)
    inverse = np.empty((1 + scaling.terms, 1 + scaling.terms))
    inverse[1:, 1:] = whitening.inverse_gram()
    inverse[1:, 0] = inverse[0, 1:] = -uncentred @ inverse[1:, 1:]
    inverse[0, 0] = scaling.intercept - uncentred @ inverse[1:, 0]
    to_coefficients = inverse.copy()
    to_coefficients[0] -= whitening.centre[:dense_terms] @ inverse[1 : 1 + dense_terms]
    return inverse, np.ascontiguousarray(basis(to_coefficients).T)


def _sparse_part(
    scaling: Scaling,
    inverse: Floats,
    bread: Floats,
    scores: Callable[[Block], Floats],
    block: Block,
) -> tuple[Floats, float]:
    means = scaling.means[: block.dense.shape[1]]
    dense = np.where(np.isnan(block.dense), means, block.dense) - means * scaling.intercept
    leading = sp.csr_array(np.column_stack([np.ones(len(dense)), dense]))
    design = sp.hstack([leading, block.sparse], "csr")
    pieces = (design[start : start + 256] for start in range(0, len(dense), 256))
    leverage = np.concatenate([_quadratic_forms(piece, inverse) for piece in pieces])
    free = 1.0 - scaling.relative_weights(block) * leverage
    variances = []
    for inflated in scores(block).T / np.maximum(free, EXACT):
        meat = design.T @ design.multiply(np.square(inflated)[:, None])
        variances.append(np.einsum("ij,ij->j", bread, sp.csr_array(meat) @ bread))
    return np.maximum(variances, 0.0), float(free.min())


def _quadratic_forms(rows: sp.csr_array, matrix: Floats) -> Floats:
    """x·matrix·x for each row x, from the part of the matrix that the rows touch."""
    used = np.unique(rows.indices)
    narrow = rows[:, used]
    return np.asarray(narrow.multiply(narrow @ matrix[np.ix_(used, used)]).sum(axis=1))
