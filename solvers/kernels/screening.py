"""Single-precision screening of wide data, and the exact columns of those that it lets through."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel, strict_kernel

Singles = NDArray[np.float32]

RANK = 4
HUGE = 1e30  # within single precision
TILE = 512  # terms, whose values then stay in the fastest cache


@strict_kernel
def standardise(
    x: Floats, transposed: bool, affine: Floats, span: tuple[int, int], out: NDArray[Any]
) -> None:
    """`out = (x − affine[0] − affine[1])·affine[2]` on a span of the rows of `x` as it is laid."""
    origin, mean, scale = affine[0], affine[1], affine[2]
    for i in range(*span):
        source, target = x[i], out[i]
        if transposed:
            term_origin, term_mean, term_scale = origin[i], mean[i], scale[i]
            for j in range(len(source)):
                target[j] = (source[j] - term_origin - term_mean) * term_scale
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
def scan(scores: Singles, points: Singles, limits: Singles, out: Singles) -> None:
    """Set `out` to each term's largest possible excess of gradient over l1 penalty.

    `scores` holds each term's product with `RANK` directions. A row of `points` holds a residual's
    share of each direction, then a bound on all that this leaves out, then the l1 strength.
    `limits` holds, for each term, the factor on a positive score and on a negative one (0 where
    a bound forbids the move), the factor on the bound, and the l1 weight.
    """
    for start in range(0, len(out), TILE):
        span = slice(start, start + TILE)
        up, down, ratio, weight = limits[0, span], limits[1, span], limits[2, span], limits[3, span]
        first, second = scores[0, span], scores[1, span]
        third, fourth, most = scores[2, span], scores[3, span], out[span]
        for j in range(len(most)):
            most[j] = -HUGE
        for point in points:
            a, b, c, d, slack, strength = point[0], point[1], point[2], point[3], point[4], point[5]
            for j in range(len(most)):
                score = a * first[j] + b * second[j] + c * third[j] + d * fourth[j]
                rise, fall = score * up[j], -score * down[j]
                excess = (rise if rise > fall else fall) + slack * ratio[j] - strength * weight[j]
                most[j] = np.fmax(most[j], excess)  # `max` compiles to a slow masked store.
