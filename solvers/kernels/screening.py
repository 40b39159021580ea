"""Single-precision screening of wide data, and the exact columns of those that it lets through."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel, strict_kernel

Singles = NDArray[np.float32]


@strict_kernel
def standardise(
    x: Floats, transposed: bool, affine: Floats, span: tuple[int, int], out: NDArray[Any]
) -> None:
    """`out = (x − affine[0] − affine[1])·affine[2]` on a span of the rows of `x` as it is laid."""
    origin, mean, scale = affine[0], affine[1], affine[2]
    for i in range(*span):
        source, target = x[i], out[i]
        if transposed:
            own_origin, own_mean, own_scale = origin[i], mean[i], scale[i]
            for j in range(len(source)):
                target[j] = (source[j] - own_origin - own_mean) * own_scale
        else:
            for j in range(len(source)):
                target[j] = (source[j] - origin[j] - mean[j]) * scale[j]


@strict_kernel
def fetch(
    x: Floats,
    transposed: bool,
    affine: Floats,
    weighted: tuple[Indices, Floats],
    placing: tuple[Indices, Indices],
    out: Floats,
) -> None:
    """Write standardised columns, on the given `(rows, roots)`, to `(terms, rows of out)`."""
    rows, roots = weighted
    terms, slots = placing
    for at in range(len(terms)):
        j, target = terms[at], out[slots[at]]
        origin, mean, scale = affine[0, j], affine[1, j], affine[2, j]
        for i in range(len(rows)):
            value = x[j, rows[i]] if transposed else x[rows[i], j]
            target[i] = (value - origin - mean) * scale * roots[i]


@kernel
def scan(scores: Singles, limits: Singles, l1: Singles, allowed: float, urgency: Singles) -> int:
    """The number of leading points at which no term can be in violation.

    `scores` holds one row of approximate gradients a point, for residuals of length 1. `limits`
    holds, for each term, the factor on a positive score and on a negative one (0 where a bound
    forbids the move), the l1 weight, the bound on the score's error, and 1 if the term is outside
    the working set. `urgency` is set to each term's largest excess, from the first point that
    fails or else at the last.
    """
    up, down, weight, error, outside = limits[0], limits[1], limits[2], limits[3], limits[4]
    threshold = np.float32(allowed)
    passed = 0
    for point in range(len(scores)):
        row, strength, fresh, failures = scores[point], l1[point], passed == point, np.float32(0)
        for j in range(len(row)):
            excess = max(row[j] * up[j], -row[j] * down[j]) + error[j] - strength * weight[j]
            failures += outside[j] if excess > threshold else np.float32(0)
            urgency[j] = excess if fresh else max(urgency[j], excess)
        passed += fresh and failures == 0
    return passed
