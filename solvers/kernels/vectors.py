"""Products with the rows of a matrix, four at a time, so that the other operand is read once."""

from solvers.arrays import Floats, Reals
from solvers.kernels.jit import lean_kernel


@lean_kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@lean_kernel
def largest(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result = max(result, abs(values[i]))
    return result


@lean_kernel
def subtract(out: Floats, row: Floats, weight: float) -> None:
    for i in range(len(out)):
        out[i] -= weight * row[i]


@lean_kernel
def dot_four(x: Floats, matrix: Floats, first: int, start: int) -> tuple[float, ...]:
    """`x` times each of four adjacent rows, read from column `start`."""
    a, b = matrix[first, start:], matrix[first + 1, start:]
    c, d = matrix[first + 2, start:], matrix[first + 3, start:]
    xa = xb = xc = xd = 0.0
    for i in range(len(x)):
        xa += x[i] * a[i]
        xb += x[i] * b[i]
        xc += x[i] * c[i]
        xd += x[i] * d[i]
    return xa, xb, xc, xd


@lean_kernel
def subtract_four(
    out: Floats, matrix: Floats, rows: tuple[int, ...], weights: tuple[float, ...], start: int
) -> None:
    a, b = matrix[rows[0], start:], matrix[rows[1], start:]
    c, d = matrix[rows[2], start:], matrix[rows[3], start:]
    wa, wb, wc, wd = weights
    for i in range(len(out)):
        out[i] -= wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]


@lean_kernel
def subtract_rows(out: Reals, matrix: Reals, weights: Reals) -> None:
    """`out -= weights @ matrix`, never reading a row whose weight is zero."""
    a = b = c = d = waiting = min(len(weights), 0)  # numba would compile again for each plain 0.
    for row in range(len(weights)):
        if weights[row] != 0.0:
            a, b, c, d = row, a, b, c
            waiting += 1
            if waiting == 4:
                four = (weights[a], weights[b], weights[c], weights[d])
                subtract_four(out, matrix, (a, b, c, d), four, waiting - 4)
                waiting = 0
    for _ in range(waiting):
        subtract(out, matrix[a], weights[a])
        a, b = b, c


@lean_kernel
def add_row_dots(out: Floats, matrix: Floats, x: Floats) -> None:
    """`out += matrix @ x`."""
    whole = len(out) - len(out) % 4
    for row in range(0, whole, 4):
        dots = dot_four(x, matrix, row, len(x) - matrix.shape[1])
        for i in range(4):
            out[row + i] += dots[i]
    for row in range(whole, len(out)):
        out[row] += dot(x, matrix[row])


@lean_kernel
def clear_above(matrix: Floats) -> None:
    """Zero what lies above the diagonal."""
    for i in range(len(matrix)):
        for j in range(i + 1, len(matrix)):
            matrix[i, j] = 0.0
