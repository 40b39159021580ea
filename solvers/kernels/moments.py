"""The loops around the one matrix product that moments need."""

import math

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel, strict_kernel

TINY = 1e-200  # a sum of squares below this may have lost digits

Side = tuple[Floats, Floats, Floats, Floats]  # the origin, mean, deviation and correlation


@strict_kernel
def gather(
    x: Floats,
    transposed: bool,
    y: Floats,
    rows: Indices,
    origin: Floats,
    roots: Floats,
    out: Floats,
) -> None:
    """`out = [x[rows] − origin, y[rows] − origin, 1]·roots`, transposed if `x` is."""
    terms = len(origin) - y.shape[1]
    if transposed:
        for j in range(terms):
            source, target, shift = x[j], out[j], origin[j]
            for i in range(len(rows)):
                target[i] = (source[np.uintp(rows[i])] - shift) * roots[i]
    else:
        for i in range(len(rows)):
            source, target, root = x[rows[i]], out[i], roots[i]
            for j in range(terms):
                target[j] = (source[j] - origin[j]) * root
    for j in range(terms, len(origin) + 1):
        column = out[j, :] if transposed else out[:, j]
        for i in range(len(rows)):
            column[i] = roots[i] * (y[rows[i], j - terms] - origin[j] if j < len(origin) else 1.0)


@strict_kernel
def is_regular(products: Floats, squares: Floats) -> bool:
    """Whether no sum of squares is NaN, has overflowed, or has lost digits to underflow."""
    total = 0.0
    for j in range(len(squares)):
        total += squares[j]
        if squares[j] < TINY and products[:, j].any():
            return False
    return math.isfinite(total)


@kernel
def centre(products: Floats, squares: Floats) -> tuple[Floats, Floats, Floats]:
    """Means, deviations and correlations from products whose last row and column are with ones."""
    height, width = products.shape[0] - 1, products.shape[1] - 1
    share = 1.0 / products[height, width]
    mean, deviation, inverse = np.empty(width), np.empty(width), np.empty(width)
    for j in range(width):
        mean[j] = products[height, j] * share
        deviation[j] = math.sqrt(max(squares[j] * share - mean[j] * mean[j], 0.0))
        inverse[j] = 1.0 / deviation[j] if deviation[j] > 0.0 else 0.0
    correlation = np.empty((height, width))
    for i in range(height):
        row_mean, row_inverse = mean[width - height + i], inverse[width - height + i]
        for j in range(width):
            covariance = products[i, j] * share - row_mean * mean[j]
            correlation[i, j] = covariance * (row_inverse * inverse[j])
    return mean, deviation, correlation


@strict_kernel
def pool(shares: tuple[float, float], one: Side, other: Side, out: Floats) -> tuple[Floats, Floats]:
    """Pool two sets of correlations into `out`; return the means, and the deviations.

    The variance has three sources, each set's own and the gap between their means. Each is
    divided by the largest before it is squared, so that no scale overflows.
    """
    height, width = out.shape
    first, second, between = np.zeros(width), np.zeros(width), np.zeros(width)
    mean, deviation = np.empty(width), np.zeros(width)
    root_a, root_b = math.sqrt(shares[0]), math.sqrt(shares[1])
    for j in range(width):
        gap = (other[0][j] - one[0][j]) + (other[1][j] - one[1][j])
        mean[j] = one[1][j] + gap * shares[1]
        a, b, c = root_a * one[2][j], root_b * other[2][j], root_a * root_b * gap
        unit = max(a, b, abs(c))
        if unit > 0.0:
            a, b, c = a / unit, b / unit, c / unit
            length = math.sqrt(a * a + b * b + c * c)
            first[j], second[j], between[j] = a / length, b / length, c / length
            deviation[j] = unit * length
    for i in range(height):
        column = width - height + i
        a, b, c = first[column], second[column], between[column]
        row_a, row_b, row = one[3][i], other[3][i], out[i]
        for j in range(width):
            row[j] = a * first[j] * row_a[j] + b * second[j] * row_b[j] + c * between[j]
    return mean, deviation


@strict_kernel
def units(
    origin: Floats, mean: Floats, deviation: Floats, intercept: bool, standardize: bool
) -> Floats:
    """The rows of a `Scaling`: three of `affine`, `means`, `spread`, `norm`, `penalty_scale`."""
    out = np.zeros((7, len(mean)))
    for j in range(len(mean)):
        centre, spread = origin[j] + mean[j], deviation[j]
        if intercept:
            out[0, j], out[1, j] = origin[j], mean[j]
        else:
            spread = math.hypot(spread, centre)
        norm = spread if spread > 0.0 else 1.0
        penalised = deviation[j] if standardize and deviation[j] > 0.0 else 1.0
        out[2, j] = 1.0 / spread if spread > 0.0 else 0.0
        out[3, j], out[4, j], out[5, j], out[6, j] = centre, spread, norm, penalised / norm
    return out
