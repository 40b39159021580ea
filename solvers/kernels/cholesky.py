"""A Cholesky factor of the active terms' Gram matrix, kept current as terms enter and leave."""

import math
from typing import NamedTuple

import numpy as np

from solvers.arrays import EPSILON, Floats, Indices
from solvers.kernels.jit import lean_kernel, lean_subroutine
from solvers.kernels.quadratic import Quadratic, entry
from solvers.kernels.vectors import dot, dot_four, subtract, subtract_four

BATCH = 16  # terms that share one read of the factor as they enter
DEPENDENT = 1e-10  # the share of a term's variance, left by the others, that counts as none


class Factor(NamedTuple):
    """`upperᵀ·upper = G + diag(ridge)` on the first `size[0]` of `members`."""

    upper: Floats  # its diagonal holds reciprocals
    members: Indices
    size: Indices
    ridge: Floats  # one value a term, as it stood when the term entered
    work: Floats


def empty_factor(terms: int) -> Factor:
    stride = (terms + 7) // 8 * 8 | 8  # A power of two would map every row to the same cache lines.
    members, size = np.zeros(terms, np.intp), np.zeros(1, np.intp)
    room = np.empty((terms + BATCH) * stride + 8)
    # Rows start on a cache line, since a vector that spans two lines takes two reads.
    rows = room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(-1, stride)
    return Factor(rows[:terms], members, size, np.zeros(terms), rows[terms:])


@lean_kernel
def _leading_four(upper: Floats, i: int, x: Floats) -> tuple[float, ...]:
    """Solve in place for the four values of `x` from `i` on, and return them."""
    j, k, m = i + 1, i + 2, i + 3
    a = x[i] * upper[i, i]
    b = (x[j] - a * upper[i, j]) * upper[j, j]
    c = (x[k] - a * upper[i, k] - b * upper[j, k]) * upper[k, k]
    d = (x[m] - a * upper[i, m] - b * upper[j, m] - c * upper[k, m]) * upper[m, m]
    x[i], x[j], x[k], x[m] = a, b, c, d
    return a, b, c, d


@lean_subroutine
def _forward(upper: Floats, size: int, sides: Floats, count: int) -> None:
    """Solve `upperᵀ·x = side` in place for the first `count` rows of `sides`."""
    whole = size - size % 4
    for i in range(0, whole, 4):
        a, b = upper[i, i + 4 :], upper[i + 1, i + 4 :]
        c, d = upper[i + 2, i + 4 :], upper[i + 3, i + 4 :]
        # Two sides share each read of four rows. In a helper, this loop would not be vectorised.
        for side in range(1, count, 2):
            xa, xb, xc, xd = _leading_four(upper, i, sides[side - 1])
            ya, yb, yc, yd = _leading_four(upper, i, sides[side])
            x, y = sides[side - 1, i + 4 : size], sides[side, i + 4 : size]
            for j in range(len(x)):
                p, q, r, s = a[j], b[j], c[j], d[j]
                x[j] = x[j] - xa * p - xb * q - xc * r - xd * s
                y[j] = y[j] - ya * p - yb * q - yc * r - yd * s
        if count % 2:
            x, rows = sides[count - 1], (i, i + 1, i + 2, i + 3)
            subtract_four(x[i + 4 : size], upper, rows, _leading_four(upper, i, x), i + 4)
    for side in range(count):
        x = sides[side]
        for i in range(whole, size):
            x[i] *= upper[i, i]
            subtract(x[i + 1 : size], upper[i, i + 1 :], x[i])


@lean_subroutine
def solve(factor: Factor, side: Floats, out: Floats) -> None:
    """`out = (upperᵀ·upper)⁻¹·side`, both in the order of `members`."""
    upper, size, x = factor.upper, factor.size[0], factor.work[0]
    for i in range(size):
        x[i] = side[i]
    _forward(upper, size, factor.work, min(size, 1))
    whole = size - size % 4
    for i in range(size - 1, whole - 1, -1):
        out[i] = (x[i] - dot(out[i + 1 : size], upper[i, i + 1 :])) * upper[i, i]
    for i in range(whole - 4, -1, -4):
        j, k, m = i + 1, i + 2, i + 3
        a, b, c, d = dot_four(out[i + 4 : size], upper, i, i + 4)
        d = (x[m] - d) * upper[m, m]
        c = (x[k] - c - upper[k, m] * d) * upper[k, k]
        b = (x[j] - b - upper[j, k] * c - upper[j, m] * d) * upper[j, j]
        a = (x[i] - a - upper[i, j] * b - upper[i, k] * c - upper[i, m] * d) * upper[i, i]
        out[i], out[j], out[k], out[m] = a, b, c, d


@lean_subroutine
def append(factor: Factor, quadratic: Quadratic, terms: Indices, insist: int) -> None:
    """Add `terms`, with the ridge noted for them.

    One that depends on the members is passed over, unless it is among the first `insist`. Then
    its pivot is set to the size of rounding error, so that the next Newton step runs far along
    the null direction and ends where some member reaches zero: a pivot, as in the simplex method.
    """
    upper, members, work = factor.upper, factor.members, factor.work
    for first in range(0, len(terms), BATCH):
        count, known = min(BATCH, len(terms) - first), factor.size[0]
        for side in range(count):
            for i in range(known):
                work[side, i] = entry(quadratic, terms[first + side], members[i])
        _forward(upper, known, work, count)
        for side in range(count):
            term, x, size = terms[first + side], work[side], factor.size[0]
            diagonal = entry(quadratic, term, term) + factor.ridge[term]
            pivot = diagonal - dot(x[:size], x)
            dependent = pivot <= DEPENDENT * diagonal
            if dependent and first + side >= insist:
                continue
            scale = 1.0 / math.sqrt(max(abs(pivot), 4 * EPSILON * diagonal))
            for i in range(size):
                upper[i, size] = x[i]
            upper[size, size], members[size] = scale, term
            factor.size[0] = size + 1
            if dependent and first + side + 1 == insist:
                return
            for later in range(side + 1, count):
                product = entry(quadratic, terms[first + later], term)
                work[later, size] = (product - dot(x[:size], work[later])) * scale


@lean_kernel
def remove(factor: Factor, position: int) -> None:
    """Take out one member: its row is rotated into those below, which move up."""
    upper, members, size = factor.upper, factor.members, factor.size[0]
    spare = factor.work[0]
    tail = size - position - 1
    for i in range(position + 1):
        row = upper[i, position:]
        for j in range(tail):
            spare[j] = row[j + 1]
        for j in range(tail):
            row[j] = spare[j]
    for i in range(position + 1, size):
        old, extra = 1.0 / upper[i, i], spare[i - position - 1]
        scale = 1.0 / math.sqrt(old * old + extra * extra)
        cosine, sine = old * scale, extra * scale
        source, moved, rest = upper[i, i + 1 : size], upper[i - 1, i:], spare[i - position :]
        for j in range(len(source)):
            kept, other = source[j], rest[j]
            moved[j] = cosine * kept + sine * other
            rest[j] = cosine * other - sine * kept
        upper[i - 1, i - 1], members[i - 1] = scale, members[i]
    factor.size[0] = size - 1
