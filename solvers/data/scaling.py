"""Between the data's units and the solvers', where every term has a mean square of 1."""

from collections.abc import Iterator, Sequence

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.data.moments import Moments
from solvers.data.rows import Block
from solvers.kernels.moments import units

CHUNK_CELLS = 2**17


class Scaling:
    """A scaling holds each term's centre and spread in one set of training rows.

    Terms are equilibrated whatever the config says, since rank and rounding depend on it. A
    config that does not standardise gets its penalty through `penalty_scale` instead.
    """

    means: Floats
    spread: Floats  # the root mean square of each column, about its mean if there is an intercept
    affine: Floats  # three rows: a column is standardised as (x − affine[0] − affine[1])·affine[2]
    varying: Indices  # the terms that can explain anything
    norm: Floats  # a coefficient in the data's units, times this, is one in the solvers'
    penalty_scale: (
        Floats  # a coefficient in the solvers' units, times this, is the one that is penalised
    )

    def __init__(self, moments: Moments, terms: int, intercept: bool, standardize: bool) -> None:
        """The moments have no gaps."""
        self.moments, self.terms = moments, terms
        self.intercept, self.standardize = intercept, standardize
        found = units(moments.origin, moments.mean, moments.deviation, intercept, standardize)
        self.affine, self.means, self.spread = found[:3], found[3], found[4]
        self.norm, self.penalty_scale = found[5, :terms], found[6, :terms]
        self.varying = self.spread[:terms].nonzero()[0]

    def cosines(self) -> Floats:
        """Gives the moments' correlations, or with no intercept the same about zero."""
        correlation = self.moments.correlation
        if self.intercept:
            return correlation
        varying, fixed = self.moments.deviation * self.affine[2], self.means * self.affine[2]
        kept = slice(len(fixed) - len(correlation), None)
        return correlation * np.outer(varying[kept], varying) + np.outer(fixed[kept], fixed)

    def for_new_rows(
        self, categories: Sequence[slice], terms: Indices, b: Floats
    ) -> tuple[Indices, Floats]:
        """Coefficients in the data's units, where a level unseen in training gets the average."""
        coefficients = b / self.norm[terms]
        for levels in categories:
            unseen = levels.start + np.flatnonzero(self.means[levels] == 0)
            if not len(unseen):
                continue
            known = slice(*np.searchsorted(terms, (levels.start, levels.stop)))
            average = coefficients[..., known] @ self.means[terms[known]]
            absent = np.setdiff1d(unseen, terms, assume_unique=True)
            if len(absent):
                places = np.searchsorted(terms, absent)
                terms, coefficients = (
                    np.insert(terms, places, absent),
                    np.insert(coefficients, places, 0, -1),
                )
            coefficients[..., np.searchsorted(terms, unseen)] = average[..., None]
        return terms, coefficients

    def centred_y(self, block: Block) -> Floats:
        return block.y - self.affine[0, self.terms :] - self.affine[1, self.terms :]

    def relative_weights(self, block: Block) -> Floats:
        """Gives each row's share of the training weight."""
        return (
            np.ones(len(block.y)) if block.weight is None else block.weight
        ) / self.moments.weight

    def values(self, block: Block, terms: Indices) -> Floats:
        """Gives a dense copy of some terms, in ascending order, with missing values filled."""
        split = int(np.searchsorted(terms, block.dense.shape[1]))
        x = block.dense[:, terms[:split]]
        np.copyto(x, self.means[terms[:split]], where=np.isnan(x))
        if block.sparse is None:
            return x
        return np.hstack([x, block.sparse[:, terms[split:] - block.dense.shape[1]].toarray()])

    def centred_product(self, block: Block, terms: Indices, matrix: Floats) -> Floats:
        """Gives `(x − centre)[:, terms] @ matrix`. Sparse terms stay sparse. `terms` ascend."""
        origin, mean = self.affine[0, terms], self.affine[1, terms]
        dense_terms = block.dense.shape[1]
        split = int(np.searchsorted(terms, dense_terms))
        dense = block.dense if split == dense_terms else block.dense[:, terms[:split]]
        x = dense - origin[:split]
        product = x @ matrix[:split]
        if np.isnan(product[:, :1].sum()):
            fill = self.moments.origin[terms] - origin + self.moments.mean[terms]
            product = np.where(np.isnan(x), fill[:split], x) @ matrix[:split]
        product -= mean @ matrix
        if block.sparse is not None and split < len(terms):
            product += block.sparse[:, terms[split:] - dense_terms] @ matrix[split:]
            product -= origin[split:] @ matrix[split:]
        return product


def chunks(block: Block, width: int, least: int = 256) -> Iterator[Block]:
    """Yields the block in pieces small enough that `width` values for each row stay in cache."""
    size = max(CHUNK_CELLS // max(width, 1), least)
    if len(block.y) <= size:
        yield block
    else:
        yield from (block.take(slice(at, at + size)) for at in range(0, len(block.y), size))
