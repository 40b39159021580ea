"""The objective `b·G·b/2 − c·b + Σ (l1·|b| + l2·b²/2)` within bounds, as kernels see it."""

from typing import NamedTuple

from solvers.arrays import EPSILON, Floats
from solvers.kernels.jit import lean_kernel, lean_subroutine
from solvers.kernels.vectors import add_row_dots, dot, subtract_rows


class Quadratic(NamedTuple):
    """One row of `matrix` a term: its row of G, or its column of a Z with `G = ZᵀZ`."""

    matrix: Floats
    is_gram: bool
    linear: Floats
    fitted: Floats  # room for Z·b


class Penalty(NamedTuple):
    """One value a term. `l1` and `l2` are multiplied by the strengths at each point of a path."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats
    certificate_scale: Floats  # puts a gradient in the scaling of the certificate


@lean_kernel
def entry(quadratic: Quadratic, i: int, j: int) -> float:
    matrix = quadratic.matrix
    return matrix[i, j] if quadratic.is_gram else dot(matrix[i], matrix[j])


@lean_subroutine
def subtract_product(out: Floats, quadratic: Quadratic, b: Floats) -> None:
    """`out -= G·b`."""
    if quadratic.is_gram:
        subtract_rows(out, quadratic.matrix, b)
        return
    fitted = quadratic.fitted
    for i in range(len(fitted)):
        fitted[i] = 0.0
    subtract_rows(fitted, quadratic.matrix, b)
    add_row_dots(out, quadratic.matrix, fitted)


@lean_kernel
def refresh(gradient: Floats, quadratic: Quadratic, b: Floats) -> float:
    """Set `gradient` to `c − G·b`, and return the rounding error that this may carry."""
    linear = quadratic.linear
    size = 0.0
    for j in range(len(b)):
        gradient[j] = linear[j]
        size += abs(b[j])
    subtract_product(gradient, quadratic, b)
    return EPSILON * size


@lean_kernel
def kkt_violation(
    gradient: float, b: float, l1: float, l2: float, lower: float, upper: float
) -> float:
    """How fast the objective falls as `b` moves: positive upwards, 0 if it is optimal."""
    smooth = gradient - l2 * b
    up = smooth - (l1 if b >= 0.0 else -l1) if b < upper else 0.0
    down = smooth + (l1 if b <= 0.0 else -l1) if b > lower else 0.0
    return max(up, 0.0) + min(down, 0.0)


@lean_kernel
def kkt_violations(
    out: Floats, gradient: Floats, b: Floats, penalty: Penalty, l1: float, l2: float
) -> float:
    """Every term's KKT violation, and the KKT residual: the largest, in the reported scaling."""
    l1s, l2s, lower, upper, certificate_scale = penalty
    for j in range(len(b)):
        out[j] = kkt_violation(gradient[j], b[j], l1 * l1s[j], l2 * l2s[j], lower[j], upper[j])
    worst = 0.0
    for j in range(len(b)):
        worst = max(worst, abs(out[j]) * certificate_scale[j])
    return worst


@lean_kernel
def path_kkt_residuals(
    out: Floats, gradients: Floats, b: Floats, penalty: Penalty, strengths: Floats, room: Floats
) -> None:
    """The KKT residual at each point of a path."""
    for i in range(len(out)):
        out[i] = kkt_violations(room, gradients[i], b[i], penalty, strengths[i, 0], strengths[i, 1])


@lean_kernel
def smooth_span(side: float, l1: float, lower: float, upper: float) -> tuple[float, float]:
    """The interval on which the objective is smooth, for a term on the given side of zero."""
    if l1 == 0.0:
        return lower, upper
    return (max(lower, 0.0), upper) if side > 0.0 else (lower, min(upper, 0.0))
