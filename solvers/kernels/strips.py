"""`XᵀX·b` for a large sparse X, a strip of rows at a time.

Within a strip the entries go by column, so `b` is read in order, and the strip's share of `X·b`,
which is read at random, stays in the fastest cache. No loop ends with a row or a column, where the
processor would guess wrong.
"""

from typing import NamedTuple

import numpy as np

from solvers.arrays import Indices, Reals
from solvers.kernels.descent import SparseColumns
from solvers.kernels.jit import kernel

HEIGHT = 2**11
MAX_TERMS = 2**32 // HEIGHT
RUN, STRIDE = 256, 8


class Strips(NamedTuple):
    starts: Indices  # of each strip's entries
    cells: Indices  # the place in the list of terms times `HEIGHT`, plus the row within the strip
    values: Reals


@kernel
def cut(columns: SparseColumns, terms: Indices, height: int) -> Strips:
    """The entries of some terms of a matrix with `height` rows.

    Each `RUN` of entries is dealt into `STRIDE` piles. Neighbours then seldom share a column, so
    that one's sum does not wait for the other's. Entries of 0 fill each strip's last run.
    """
    starts = np.zeros(height // HEIGHT + 2, np.intp)
    for j in terms:
        for at in range(columns.starts[j], columns.starts[j + 1]):
            starts[columns.rows[at] // HEIGHT + 1] += 1
    for strip in range(1, len(starts)):
        starts[strip] = starts[strip - 1] + (starts[strip] + RUN - 1) // RUN * RUN
    cells, values, filled = np.zeros(starts[-1], np.uint32), np.zeros(starts[-1]), starts.copy()
    for place, j in enumerate(terms):
        for at in range(columns.starts[j], columns.starts[j + 1]):
            strip, row = divmod(columns.rows[at], HEIGHT)
            turn = filled[strip] % RUN
            to = filled[strip] - turn + turn % STRIDE * (RUN // STRIDE) + turn // STRIDE
            cells[to], values[to] = place * HEIGHT + row, columns.values[at]
            filled[strip] += 1
    return Strips(starts, cells, values)


@kernel
def gram_product(strips: Strips, span: tuple[int, int], b: Reals, out: Reals) -> None:
    """`out += XᵀX·b`, over the rows of the strips in `span`."""
    starts, cells, values = strips
    fitted, height = np.empty(HEIGHT, out.dtype), np.uint64(HEIGHT)
    for strip in range(span[0], span[1]):
        first, last = np.uint64(starts[strip]), np.uint64(starts[strip + 1])
        for i in range(HEIGHT):
            fitted[i] = 0.0
        for at in range(first, last):
            cell = cells[at]
            fitted[cell % height] += values[at] * b[cell // height]
        for at in range(first, last):
            cell = cells[at]
            out[cell // height] += values[at] * fitted[cell % height]
