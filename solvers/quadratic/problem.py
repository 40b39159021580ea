"""Least squares on one set of training rows, as `b·G·b/2 − c·b` in the solvers' units.

Three forms serve every solver: tall data keeps G, wide data its columns, and sparse data its
compressed columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats, Indices
from solvers.data.accumulation import group_moments
from solvers.data.moments import Moments
from solvers.data.rows import Block, Rows, rows_of
from solvers.data.scaling import Scaling
from solvers.kernels.descent import SparseColumns, combine, correlate
from solvers.kernels.jit import by_rows
from solvers.kernels.screening import fetch, standardise
from solvers.threads import on_threads, spans_by_core

# `CloseFit.subtracted`, for one group of rows.
AboutCloseFit = Callable[[Moments, Moments, Floats], tuple[Moments, Floats]]


class Problem(ABC):
    about_close_fit: AboutCloseFit | None = None  # for all the rows, if they have folds
    categories: Sequence[slice] = ()  # those of its rows
    gaps: Indices = np.empty(0, np.intp)  # the terms that have missing values

    def __init__(self, scaling: Scaling, rows: Callable[[], Rows]) -> None:
        self.scaling, self.rows = scaling, rows
        self.terms = terms = scaling.terms
        self.cosines = scaling.cosines()
        spread = scaling.spread[terms:]
        self.outputs = len(spread)
        self.linear: Floats = self.cosines[-self.outputs :, :terms] * spread[:, None]  # c

    @abstractmethod
    def gram(self, terms: Indices) -> Floats:
        """G on some terms."""

    @abstractmethod
    def product(self, b: Floats) -> Floats:
        """`b @ G`, for one model a row."""

    def column(self, term: int) -> Floats:
        return self.product(np.eye(1, self.terms, term))[0]


class GramProblem(Problem):
    @property
    def matrix(self) -> Floats:
        """The rows of G, each followed by a few values that are not part of it."""
        return self.cosines[: self.terms]

    def gram(self, terms: Indices) -> Floats:
        if len(terms) == self.terms:
            return self.matrix[:, : self.terms].copy()
        return self.matrix[terms].take(terms, axis=1)

    def product(self, b: Floats) -> Floats:
        return b @ self.matrix[:, : self.terms]

    def column(self, term: int) -> Floats:
        return self.matrix[term, : self.terms]


class RowProblem(Problem):
    """Holds Z, with `G = ZᵀZ`: the `members` of a block, each times the root of its share."""

    def __init__(
        self, scaling: Scaling, rows: Callable[[], Rows], block: Block, members: Indices
    ) -> None:
        super().__init__(scaling, rows)
        self.block, self.members, self.count = block, members, len(members)
        self.roots: Floats = np.sqrt(scaling.relative_weights(block)[members])
        self.y: Floats = scaling.centred_y(block)[members].T * self.roots

    @abstractmethod
    def kernel(self, weights: Floats) -> Floats:
        """`Z·diag(weights)·Zᵀ`."""

    @abstractmethod
    def transposed_product(self, residuals: Floats) -> Floats:
        """`residuals @ Z`."""


class Screen:
    """A dense block, standardised once in single precision, on which every fold screens."""

    def __init__(self, block: Block, scaling: Scaling, exact: bool) -> None:
        """`exact` says that `scaling` is already that of all the block's rows, unweighted."""
        self._block, self._scaling, self._exact = block, scaling, exact

    @cached_property
    def scaling(self) -> Scaling:
        """The scaling is unweighted, so that all columns share one length and one error bound."""
        block, scaling = self._block, self._scaling
        if self._exact:
            return scaling
        moments = group_moments(rows_of(block.dense, block.y), None, full=False)[0]
        return Scaling(moments, scaling.terms, scaling.intercept, scaling.standardize)

    @cached_property
    def singles(self) -> np.ndarray:
        return _standardised(self._block.dense, self.scaling, np.float32)


class WideProblem(RowProblem):
    screen: Screen

    def fetch(self, terms: Indices, slots: Indices, out: Floats) -> None:
        """Write columns of Z to rows of `out`."""
        x, transposed = by_rows(self.block.dense)
        fetch(x, transposed, self.scaling.affine, (self.members, self.roots), (terms, slots), out)

    @cached_property
    def design(self) -> Floats:
        """All of Z."""
        x = self.block.dense
        z = _standardised(x if self.count == len(x) else x[self.members], self.scaling, np.float64)
        z *= self.roots[:, None]
        return z

    def gram(self, terms: Indices) -> Floats:
        columns = np.empty((len(terms), self.count))
        self.fetch(terms, np.arange(len(terms)), columns)
        return columns @ columns.T

    def product(self, b: Floats) -> Floats:
        return (b @ self.design.T) @ self.design

    def kernel(self, weights: Floats) -> Floats:
        even = weights.min() == weights.max()
        z = self.design if even else self.design * np.sqrt(weights)
        pieces = [z[:, span] for span in spans_by_core(self.terms, z.size)]
        kernel = reduce(
            np.add, on_threads([partial(np.matmul, piece, piece.T) for piece in pieces])
        )
        return kernel * weights[0] if even else kernel

    def transposed_product(self, residuals: Floats) -> Floats:
        return residuals @ self.design


class SparseProblem(RowProblem):
    """`Z = X − roots·meansᵀ`, of which X alone is stored."""

    @cached_property
    def parts(self) -> tuple[sp.csc_array, Floats]:
        origin, mean, scale = self.scaling.affine[:, : self.terms]
        block, split = self.block, self.block.dense.shape[1]
        x = sp.csr_array((self.count, 0)) if block.sparse is None else block.sparse[self.members]
        if split:
            x = sp.hstack([sp.csr_array(block.dense[self.members]), x], "csr")
        x = x.tocsc()
        # Implicit centring cancels where a mean dwarfs its spread. Only full columns can, and
        # those are shifted here.
        lengths = np.diff(x.indptr)
        shift = np.where(lengths == self.count, origin, 0.0)
        x.data -= np.repeat(shift, lengths)
        x.data *= np.repeat(scale, lengths)
        x.data *= self.roots[x.indices]
        return x, (origin - shift + mean) * scale

    @cached_property
    def columns(self) -> SparseColumns:
        x, means = self.parts
        return compressed(x, means, (self.scaling.spread[: self.terms] > 0).astype(float))

    def gram(self, terms: Indices) -> Floats:
        x, means = self.parts[0][:, terms], self.parts[1][terms]
        return (x.T @ x).toarray(order="C") - np.outer(means, means)

    def product(self, b: Floats) -> Floats:
        out, fitted, everything = np.empty(b.shape), np.empty(self.count + 1), np.arange(self.terms)
        for row, result in zip(b, out, strict=True):
            terms = np.flatnonzero(row)
            combine(self.columns, terms, row[terms], fitted)
            correlate(self.columns, everything, fitted, result)
        return out

    def kernel(self, weights: Floats) -> Floats:
        x, means = self.parts
        cross = np.outer(x @ (weights * means) - self.roots * (means**2 @ weights) / 2, self.roots)
        return (x @ sp.diags_array(weights) @ x.T).toarray() - cross - cross.T

    def transposed_product(self, residuals: Floats) -> Floats:
        x, means = self.parts
        return residuals @ x - np.outer(residuals @ self.roots, means)


def compressed(x: sp.csc_array, means: Floats, diagonal: Floats) -> SparseColumns:
    rows = x.indices.astype(np.int32, copy=False).view(np.uint32)
    return SparseColumns(x.indptr.astype(np.uint64), rows, x.data, means, diagonal)


def _standardised(x: Floats, scaling: Scaling, dtype: type) -> np.ndarray:
    source, transposed = by_rows(x)
    out: np.ndarray = np.empty(source.shape, dtype)
    work = partial(standardise, source, transposed, scaling.affine)
    spans = spans_by_core(len(source), source.size)
    list(on_threads([partial(work, (span.start, span.stop), out) for span in spans]))
    return out.T if transposed else out
