"""`XᵀX·b` for a large sparse X, a strip of rows at a time.

Within a strip the entries go by column, so `b` is read in order, and the strip's share of `X·b`,
which is read at random, stays in the fastest cache. No loop ends with a row or a column, where the
processor would guess wrong.
"""

from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.descent import SparseColumns
from solvers.kernels.jit import kernel

HEIGHT = 1024


class Strips(NamedTuple):
    starts: Indices  # of each strip's entries
    rows: Indices  # within the strip
    places: Indices  # in the list of terms
    values: Floats


@kernel
def cut(columns: SparseColumns, terms: Indices, height: int) -> Strips:
    """The entries of some terms of a matrix with `height` rows."""
    starts = np.zeros(height // HEIGHT + 3, np.uint64)
    for j in terms:
        for at in range(columns.starts[j], columns.starts[j + 1]):
            starts[columns.rows[at] // HEIGHT + 2] += 1
    for strip in range(1, len(starts)):
        starts[strip] += starts[strip - 1]
    count = np.intp(starts[-1])
    rows, places, values = np.empty(count, np.uint16), np.empty(count, np.uint32), np.empty(count)
    for place, j in enumerate(terms):
        for at in range(columns.starts[j], columns.starts[j + 1]):
            strip, row = divmod(columns.rows[at], HEIGHT)
            to = starts[strip + 1]
            rows[to], places[to], values[to] = row, place, columns.values[at]
            starts[strip + 1] += 1
    return Strips(starts[:-1], rows, places, values)


@kernel
def gram_product(strips: Strips, span: tuple[int, int], b: Floats, out: Floats) -> None:
    """`out = XᵀX·b`, over the rows of the strips in `span`."""
    starts, rows, places, values = strips
    fitted = np.empty(HEIGHT)
    for j in range(len(out)):
        out[j] = 0.0
    for strip in range(span[0], span[1]):
        for i in range(HEIGHT):
            fitted[i] = 0.0
        for at in range(starts[strip], starts[strip + 1]):
            fitted[rows[at]] += values[at] * b[places[at]]
        for at in range(starts[strip], starts[strip + 1]):
            out[places[at]] += values[at] * fitted[rows[at]]
