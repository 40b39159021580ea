"""Products with an additive model's terms, which are held as each row's place in each basis.

A block is the product of two bases, and so has 1, 2 or 4 terms that are not zero in a row. Its line
of `layout` gives its first term, and then each basis's row of `positions`, size and width. The
width is 2 for hats and 1 for indicators. See Li and Wood (2020) on discretised covariates.
"""

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel, lean_kernel, strict_kernel

CHUNK = 2048  # rows; their terms stay in the cache while every pair of blocks is visited
ONE = np.uint64(1)


@strict_kernel
def locate(values: Floats, knots: Floats, extend: bool) -> Floats:
    positions = np.empty(len(values))
    for i, value in enumerate(values):
        low, span = 0, len(knots) - 1
        while span > 1:
            half = span // 2
            low += half * (knots[low + half] <= value)
            span -= half
        share = (value - knots[low]) / (knots[low + 1] - knots[low])
        if not extend and not np.isnan(share):
            share = min(max(share, 0.0), 1.0)
        positions[i] = low + share
    return positions


@lean_kernel
def _split(position: float, last: int) -> tuple[int, float, float]:
    """A row's first term in a basis, and the values of that term and the next."""
    present = position == position
    position = position if present else 0.0
    term = int(min(max(position, 0.0), last))
    return term, present - (position - term), position - term


@lean_kernel
def _expand(positions: Floats, block: Indices, start: int, terms: Indices, values: Floats) -> None:
    """Write each row's first term, and the values of the four corners of its cell."""
    first, second = positions[block[1], start:], positions[block[4], start:]
    origin, stride = block[0], block[5]
    first_last, second_last = block[2] - block[3], block[5] - block[6]
    for i in range(min(CHUNK, len(first))):
        row, low, high = _split(first[i], first_last)
        column, left, right = _split(second[i], second_last)
        terms[i] = origin + row * stride + column
        values[0, i], values[1, i] = low * left, low * right
        values[2, i], values[3, i] = high * left, high * right


@kernel
def predict(positions: Floats, layout: Indices, coefficients: Floats) -> Floats:
    rows = positions.shape[1]
    eta = np.zeros((len(coefficients), rows))
    terms, values = np.empty(CHUNK, np.uint32), np.empty((4, CHUNK))
    for start in range(0, rows, CHUNK):
        for block in layout:
            _expand(positions, block, start, terms, values)
            for output in range(len(coefficients)):
                out = eta[output, start : start + CHUNK]
                for down in range(block[3]):
                    for across in range(block[6]):
                        shifted = coefficients[output, down * block[5] + across :]
                        corner = values[2 * down + across]
                        for i in range(len(out)):
                            out[i] += corner[i] * shifted[terms[i]]
    return eta


@kernel
def correlate(positions: Floats, layout: Indices, residuals: Floats, size: int) -> Floats:
    """Xᵀr for each row r of `residuals`."""
    sums = np.zeros((len(residuals), size))
    terms, values = np.empty(CHUNK, np.uint32), np.empty((4, CHUNK))
    for start in range(0, positions.shape[1], CHUNK):
        for block in layout:
            _expand(positions, block, start, terms, values)
            for output in range(len(residuals)):
                part = residuals[output, start : start + CHUNK]
                _scatter(sums[output], terms, part, block, values)
    return sums


@lean_kernel
def _scatter(out: Floats, cells: Indices, scales: Floats, block: Indices, values: Floats) -> None:
    """Add each row's scaled corners of a block to its cell of `out`."""
    stride = np.uint64(block[5])
    if block[3] == 2 and block[6] == 2:
        for i in range(len(scales)):
            at, scale = np.uint64(cells[i]), scales[i]
            a, b, c, d = values[0, i], values[1, i], values[2, i], values[3, i]
            out[at] += scale * a
            out[at + ONE] += scale * b
            out[at + stride] += scale * c
            out[at + stride + ONE] += scale * d
    elif block[3] == 2 or block[6] == 2:
        other, step = (values[2], stride) if block[3] == 2 else (values[1], ONE)
        for i in range(len(scales)):
            at, scale, a, b = np.uint64(cells[i]), scales[i], values[0, i], other[i]
            out[at] += scale * a
            out[at + step] += scale * b
    else:
        for i in range(len(scales)):
            out[cells[i]] += scales[i] * values[0, i]


@kernel
def gram(positions: Floats, layout: Indices, weights: Floats, first: int, size: int) -> Floats:
    """The rows of XᵀWX for the blocks from `first` on, each up to the end of its own block."""
    origin = layout[first, 0]
    out = np.zeros((size - origin) * size)
    terms, values = np.empty((len(layout), CHUNK), np.uint32), np.empty((len(layout), 4, CHUNK))
    cells, scales = np.empty(CHUNK, np.uint32), np.empty(CHUNK)
    for start in range(0, len(weights), CHUNK):
        part = weights[start : start + CHUNK]
        scaled = scales[: len(part)]
        for a in range(len(layout)):
            _expand(positions, layout[a], start, terms[a], values[a])
        for a in range(first, len(layout)):
            for down in range(layout[a, 3]):
                for across in range(layout[a, 6]):
                    shift = down * layout[a, 5] + across - origin
                    for i in range(len(part)):
                        scaled[i] = part[i] * values[a, 2 * down + across, i]
                    for b in range(a + 1):
                        for i in range(len(part)):
                            cells[i] = (terms[a, i] + shift) * size + terms[b, i]
                        _scatter(out, cells, scaled, layout[b], values[b])
    return out.reshape(size - origin, size)


@kernel
def pair_evidence(
    bins: Indices, shapes: Floats, sizes: Indices, pairs: Indices, moments: Floats, grid: Floats
) -> Floats:
    """Each pair's log Bayes factor at each prior variance of `grid`, from a table of residuals.

    `shapes[f, :, j]` is feature f's shape j at each bin, and `sizes[f]` counts its bins and shapes.
    `moments` has each row's score and its variance. Products of shapes count as uncorrelated.
    """
    evidence = np.zeros((len(pairs), len(grid)))
    width = shapes.shape[1]
    table, half = np.empty((width, width, 2)), np.empty((2, width))
    for p in range(len(pairs)):
        a, b = pairs[p]
        table[: sizes[a, 0] + 1, : sizes[b, 0] + 1] = 0.0
        first, second = bins[a], bins[b]
        for i in range(len(moments)):
            table[first[i], second[i], 0] += moments[i, 0]
            table[first[i], second[i], 1] += moments[i, 1]
        for j in range(sizes[a, 1]):
            half[:] = 0.0
            for row in range(sizes[a, 0]):
                shape = shapes[a, row, j]
                for column in range(sizes[b, 0]):
                    half[0, column] += shape * table[row, column, 0]
                    half[1, column] += shape * shape * table[row, column, 1]
            for k in range(sizes[b, 1]):
                score, variance = 0.0, 0.0
                for column in range(sizes[b, 0]):
                    shape = shapes[b, column, k]
                    score += shape * half[0, column]
                    variance += shape * shape * half[1, column]
                for g in range(len(grid)):
                    spread = 1 + grid[g] * variance
                    evidence[p, g] += (score * score * grid[g] / spread - np.log(spread)) / 2
    return evidence
