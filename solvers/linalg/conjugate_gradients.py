"""Conjugate gradients on some of a sparse matrix's columns."""

from collections.abc import Callable
from functools import partial

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.conjugate import advance, redirect
from solvers.kernels.descent import SparseColumns, combine, correlate
from solvers.kernels.strips import cut, gram_product
from solvers.kernels.vectors import dot, largest
from solvers.threads import on_threads, spans_by_core

# Cutting the columns into strips costs a few products, and repays only if the cache is outgrown.
STEPS_BEFORE_STRIPS = 24
ENTRIES_FOR_STRIPS = 2**19

Product = Callable[[Floats, Floats], None]  # writes G·b, for its first argument, to its second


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

    The residuals are orthogonal, so their mean, weighted by 1/energy, is the shortest that the
    iterates can combine to. On a slow problem that meets the tolerance long before the last does.
    """
    (tolerance, iterations), (ridge, precondition) = limits, diagonals
    work = np.zeros((6, len(terms)))
    step, left, mean_step, mean_left, direction, image = work
    left[:] = mean_left[:] = side
    product: Product = partial(_by_columns, columns, terms, np.empty(rows + 1))
    energy, inverse_energies = np.inf, 0.0
    for used in range(iterations):
        if largest(left) <= tolerance:
            return step, used
        energy, inverse_energies = redirect(work, precondition, energy, inverse_energies)
        if largest(mean_left) <= tolerance:
            return mean_step, used
        if used == STEPS_BEFORE_STRIPS and entries(columns, terms) >= ENTRIES_FOR_STRIPS:
            product = _by_strips(columns, terms, rows)
        product(direction, image)
        if not advance(work, ridge, energy):
            return step, used + 1
    return step, iterations


def entries(columns: SparseColumns, terms: Indices) -> int:
    return int((columns.starts[terms + 1] - columns.starts[terms]).sum())


def _by_columns(
    columns: SparseColumns, terms: Indices, fitted: Floats, b: Floats, out: Floats
) -> None:
    combine(columns, terms, b, fitted)
    correlate(columns, terms, fitted, out)


def _by_strips(columns: SparseColumns, terms: Indices, rows: int) -> Product:
    strips, means = cut(columns, terms, rows), columns.means[terms]
    spans = [
        (span.start, span.stop)
        for span in spans_by_core(len(strips.starts) - 1, len(strips.values))
    ]
    parts = np.empty((len(spans), len(terms)))

    def product(b: Floats, out: Floats) -> None:
        pairs = zip(spans, parts, strict=True)
        list(on_threads([partial(gram_product, strips, span, b, part) for span, part in pairs]))
        np.multiply(means, -dot(means, b), out=out)
        for part in parts:
            out += part

    return product
