"""Conjugate gradients on some of a sparse matrix's columns."""

from functools import partial, reduce
from operator import iadd

import numpy as np

from solvers.arrays import Floats, Indices, Reals
from solvers.kernels.conjugate import advance, is_within, redirect
from solvers.kernels.descent import SparseColumns, combine, correlate
from solvers.kernels.strips import MAX_TERMS, Strips, cut, gram_product
from solvers.kernels.vectors import dot, largest
from solvers.threads import on_threads, spans_by_core

# Cutting the columns into strips costs a few products, and repays only if the cache is outgrown.
STEPS_BEFORE_STRIPS = 24
ENTRIES_FOR_STRIPS = 2**19
SINGLE_RIDGE = 3e-7  # The least ridge that outweighs the rounding of a single-precision product.
SINGLE_REACH = 1e-6  # the share of a residual that single precision can be trusted to leave


def solve(
    columns: SparseColumns,
    rows: int,
    terms: Indices,
    diagonals: tuple[Floats, Floats],
    side: Floats,
    limits: tuple[float, int],
) -> tuple[Floats, int]:
    """Solve `(G + diag(ridge))·step = side` on `terms`, within `(tolerance, iterations)`.

    `diagonals` are the ridge and the preconditioner. Returns the step and the iterations used.
    A run in single precision is followed by another, on the residual that it truly left.
    """
    (tolerance, iterations), ridge = limits, diagonals[0]
    gram, step, left, used = _Gram(columns, rows, terms, ridge), np.zeros(len(terms)), side, 0
    while used < iterations and (size := largest(left)) > tolerance:
        more, count = _iterate(gram, diagonals, left / size, tolerance / size, iterations - used)
        step, used = step + size * more, used + count
        if not gram.is_single:
            break
        left = side - gram.exact_product(step) - ridge * step
        if not largest(left) < size / 2:
            gram.give_up_singles()
    return step, used


def entries(columns: SparseColumns, terms: Indices) -> int:
    return int((columns.starts[terms + 1] - columns.starts[terms]).sum())


class _Gram:
    """Multiplies by G: by columns at first, and by strips of rows once a run proves long."""

    def __init__(self, columns: SparseColumns, rows: int, terms: Indices, ridge: Floats) -> None:
        self._columns, self._rows, self._terms, self._ridge = columns, rows, terms, ridge
        self._strips: Strips | None = None
        self._products, self.is_single = 0, False
        self._fitted = np.empty(rows + 1)

    def product(self, b: Floats) -> Reals:
        if self._products == STEPS_BEFORE_STRIPS and self._is_large():
            means = self._columns.means[self._terms]
            self._cut(bool(self._ridge.min() > SINGLE_RIDGE * (1 + dot(means, means))))
        self._products += 1
        return self._by_strips(self._strips, b) if self._strips else self.exact_product(b)

    def exact_product(self, b: Floats) -> Floats:
        fitted, out = self._fitted, np.empty(len(b))
        combine(self._columns, self._terms, b, fitted)
        correlate(self._columns, self._terms, fitted, out)
        return out

    def give_up_singles(self) -> None:
        self._cut(single=False)

    def _is_large(self) -> bool:
        columns, terms = self._columns, self._terms
        return len(terms) <= MAX_TERMS and entries(columns, terms) >= ENTRIES_FOR_STRIPS

    def _cut(self, single: bool) -> None:
        strips, self.is_single = cut(self._columns, self._terms, self._rows), single
        dtype = np.float32 if single else np.float64
        self._strips = strips._replace(values=strips.values.astype(dtype, copy=False))
        self._means = self._columns.means[self._terms].astype(dtype)

    def _by_strips(self, strips: Strips, b: Floats) -> Reals:
        def part(span: slice) -> Reals:
            means, rounded = self._means, b.astype(self._means.dtype, copy=False)
            out = np.zeros_like(rounded) if span.start else means * -(means @ rounded)
            gram_product(strips, (span.start, span.stop), rounded, out)
            return out

        spans = spans_by_core(len(strips.starts) - 1, len(strips.values))
        return reduce(iadd, list(on_threads([partial(part, span) for span in spans])))


def _iterate(
    gram: _Gram, diagonals: tuple[Floats, Floats], side: Floats, tolerance: float, iterations: int
) -> tuple[Floats, int]:
    """One run, for a side whose largest value is 1.

    The residuals are orthogonal, so their mean, weighted by 1/energy, is the shortest that the
    iterates can combine to. On a slow problem that meets the tolerance long before the last does.
    """
    ridge, precondition = diagonals
    work = np.zeros((5, len(side)))
    step, left, mean_step, mean_left, direction = work
    left[:] = mean_left[:] = side
    energy, inverse_energies = np.inf, 0.0
    for used in range(iterations):
        enough = max(tolerance, SINGLE_REACH * gram.is_single)
        if is_within(left, enough):
            return step, used
        energy, inverse_energies = redirect(work, precondition, energy, inverse_energies)
        if is_within(mean_left, enough):
            return mean_step, used
        if not advance(work, gram.product(direction), ridge, energy):
            return step, used + 1
    return step, iterations
