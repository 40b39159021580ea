"""A linear function of an encoding's terms, evaluated without expanding the categories."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import scipy.sparse as sp

from service.terms.block import TermBlock
from service.terms.encoding import Encoding
from service.terms.inputs import Inputs
from service.terms.piecewise import Piecewise, PiecewiseSet
from solvers import Floats, Indices


def all_finite(values: Floats) -> bool:
    """On one value, a call of numpy's costs more than the prediction. Counting beats `all`."""
    if values.size == 1:
        return math.isfinite(values.item())
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


@dataclass(frozen=True, eq=False)
class Linear:
    """`base + (terms − centre) @ weights`, where only the dense terms have a centre.

    Measuring from a centre keeps the digits that an intercept would cancel, as with timestamps.
    The training mean stands in for a missing value, and for each term of an unseen level.
    """

    encoding: Encoding
    weights: Floats  # (terms, outputs)
    means: Floats  # (terms,)
    centre: Floats  # (dense terms,)
    base: Floats  # (outputs,)

    @cached_property
    def dense_weights(self) -> Floats:
        return np.ascontiguousarray(self.weights[: self.encoding.dense_terms])

    @cached_property
    def _weighted_terms(self) -> Indices:
        return np.flatnonzero(self.dense_weights.any(axis=1))

    @cached_property
    def _as_rows(self) -> tuple[Floats, Floats]:
        return self.centre[None], self.base[None]

    @cached_property
    def level_effects(self) -> list[Floats]:
        """For each category: what an unseen level adds, and then what each level does."""
        span = self.encoding.block_spans[1]
        return self.encoding.categorical_block.effects(self.weights[span], self.means[span])

    @cached_property
    def effect_table(self) -> tuple[Floats, Indices]:
        """All the effects in one array, and where each category's first level is in it."""
        starts = np.cumsum([1, *map(len, self.level_effects[:-1])])
        return np.vstack(self.level_effects), starts

    @cached_property
    def pieces(self) -> list[tuple[TermBlock, Piecewise]]:
        """What each curve, date part, missing indicator and interaction adds, unless that is 0."""
        return [
            (block, cast(Piecewise, piece))
            for block, span in self.encoding.further_blocks
            for piece in block.formula(self.weights[span], self.means[span])
        ]

    @cached_property
    def piecewise(self) -> PiecewiseSet | None:
        return PiecewiseSet([piece for _, piece in self.pieces]) if self.pieces else None

    def gaps(self, numbers: Floats) -> Floats:
        """The dense terms, imputed, less the centre."""
        gaps = self.encoding.numeric_block.expand(numbers) - self.centre
        # Expanded inputs are imputed already, so a NaN among the products is an overflow.
        inputs = gaps[:, : len(self.encoding.numeric_block.numbers)]
        if (missing := np.isnan(inputs)).any():
            fills = self.means[: len(self.centre)] - self.centre
            np.copyto(inputs, fills[: inputs.shape[1]], where=missing)
        return gaps

    def imputed(self, sparse: sp.csr_array) -> sp.csr_array:
        values = np.where(np.isnan(sparse.data), self.means[sparse.indices], sparse.data)
        return sp.csr_array((values, sparse.indices, sparse.indptr), sparse.shape)

    def __call__(self, inputs: Inputs) -> Floats:
        # `dot` starts sooner than `@`, as does arithmetic on arrays of one shape.
        centre, base = self._as_rows
        dense = self.encoding.numeric_block.expand(inputs.numbers)
        if inputs.has_long_columns:  # Those with no weight need not be read at all.
            used = self._weighted_terms
            columns = dense.T[used]
            columns -= self.centre[used, None]
            total = columns.T.dot(self.dense_weights[used])
        else:
            total = (dense - centre).dot(self.dense_weights)
        # A missing value shows here, for far less than a search.
        if not all_finite(total):
            total = self.gaps(inputs.numbers) @ self.dense_weights
        if inputs.sparse is not None:
            total += self.imputed(inputs.sparse) @ self.weights[: inputs.sparse.shape[1]]
        if self.encoding.categories:
            effects, starts = self.effect_table
            total += effects[inputs.codes + starts].sum(axis=1)
        if self.piecewise:
            total += self.piecewise(inputs).sum(axis=1)
        total += base
        return total
