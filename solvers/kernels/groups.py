"""The penalty `l1·Σ ‖weights·b‖₂`, summed over groups, and its proximal map.

A group of one coefficient is the lasso's own penalty, and may have bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel, lean_kernel
from solvers.kernels.quadratic import Penalty, kkt_violation

HISTORY = 3  # earlier points, through which the next is predicted by a parabola


class Partition(NamedTuple):
    """Group g has the coefficients `members[starts[g] : starts[g + 1]]`."""

    members: Indices
    starts: Indices


@lean_kernel
def weighted_norm(b: Floats, weights: Floats, group: Indices) -> float:
    total = 0.0
    for j in group:
        total += (weights[j] * b[j]) ** 2
    return math.sqrt(total)


@lean_kernel
def dual_norm(gradient: Floats, weights: Floats, group: Indices) -> float:
    total = 0.0
    for j in group:
        total += (gradient[j] / weights[j]) ** 2
    return math.sqrt(total)


@kernel
def group_violations(
    out: Floats,
    gradient: Floats,
    b: Floats,
    penalty: Penalty,
    groups: Partition,
    l1: float,
    l2: float,
) -> float:
    """Every coefficient's signed KKT violation, and the largest in the reported scaling."""
    weights, ridge, lower, upper, scale = penalty
    for g in range(len(groups.starts) - 1):
        group = groups.members[groups.starts[g] : groups.starts[g + 1]]
        norm = weighted_norm(b, weights, group)
        if len(group) == 1:
            j = group[0]
            kink = l1 * weights[j]
            out[j] = kkt_violation(gradient[j], b[j], kink, l2 * ridge[j], lower[j], upper[j])
        elif norm > 0.0:
            for j in group:
                out[j] = gradient[j] - (l2 * ridge[j] + l1 * weights[j] ** 2 / norm) * b[j]
        else:
            pressure = dual_norm(gradient, weights, group)
            excess = 1.0 - l1 / pressure if pressure > l1 else 0.0
            for j in group:
                out[j] = gradient[j] * excess
    worst = 0.0
    for j in range(len(b)):
        worst = max(worst, abs(out[j]) * scale[j])
    return worst


@kernel
def shrink(
    out: Floats, linear: Floats, diagonal: Floats, penalty: Penalty, group: Indices, l1: float
) -> None:
    """One group's minimum of `Σ (diagonal·b²/2 − linear·b)` plus its l1 penalty."""
    weights = penalty.l1
    if len(group) == 1:
        j = group[0]
        free = math.copysign(max(abs(linear[j]) - l1 * weights[j], 0.0), linear[j])
        out[j] = min(max(free / diagonal[j], penalty.lower[j]), penalty.upper[j])
        return
    norm = 0.0 if l1 > 0.0 else 1.0
    # Newton's method rises to the group's norm from below, as in a trust-region subproblem.
    for _ in range(50 if 0.0 < l1 < dual_norm(linear, weights, group) else 0):
        squares = slope = 0.0
        for j in group:
            stiffness = diagonal[j] * norm + l1 * weights[j] ** 2
            part = (weights[j] * linear[j] / stiffness) ** 2
            squares, slope = squares + part, slope + part * diagonal[j] / stiffness
        step = squares * (math.sqrt(squares) - 1.0) / slope
        norm = max(norm + step, 0.0)
        if step <= 1e-9 * norm:
            break
    for j in group:
        out[j] = linear[j] * norm / (diagonal[j] * norm + l1 * weights[j] ** 2)


@kernel
def shrink_all(
    linear: Floats, diagonal: Floats, penalty: Penalty, groups: Partition, l1: float
) -> Floats:
    out = np.empty(len(linear))
    for g in range(len(groups.starts) - 1):
        group = groups.members[groups.starts[g] : groups.starts[g + 1]]
        shrink(out, linear, diagonal, penalty, group, l1)
    return out


@kernel
def penalty_change(
    b: Floats, step: Floats, penalty: Penalty, groups: Partition, l1: float, l2: float
) -> float:
    """What a step adds to the penalty, without the cancellation of a difference of norms."""
    kinked = ridged = 0.0
    for g in range(len(groups.starts) - 1):
        before = after = growth = 0.0
        for j in groups.members[groups.starts[g] : groups.starts[g + 1]]:
            rise, weight = step[j] * (2 * b[j] + step[j]), penalty.l1[j] ** 2
            before, after = before + weight * b[j] ** 2, after + weight * (b[j] + step[j]) ** 2
            growth, ridged = growth + weight * rise, ridged + penalty.l2[j] * rise
        if growth != 0.0:
            kinked += growth / (math.sqrt(before) + math.sqrt(after))
    return l1 * kinked + l2 * ridged / 2


@kernel
def extrapolate(b: Floats, targets: Floats, row: int, penalty: Penalty) -> None:
    """Guess a row of `b` from those before it, as a function of the l1 strength in `targets`."""
    at, near, mid, far = (
        targets[row, 0],
        targets[row - 1, 0],
        targets[row - 2, 0],
        targets[row - 3, 0],
    )
    fine = 0.6 * mid < at and near - at < 2 * (mid - near)
    ahead = (near - at) / (mid - near) if fine else 0.0
    curved = fine and 0.6 * far < at and mid - near < 2 * (far - mid)
    for j in range(b.shape[1]):
        last, before, first = b[row - 1, j], b[row - 2, j], b[row - 3, j]
        guess = last + ahead * (last - before) if last != 0.0 else 0.0
        if curved and first * before * last != 0.0:
            bend = (last - before) / (near - mid) - (before - first) / (mid - far)
            guess += bend * (at - near) * (at - mid) / (near - far)
        b[row, j] = min(max(guess, penalty.lower[j]), penalty.upper[j])


@kernel
def path_violations(
    gradients: Floats, b: Floats, penalty: Penalty, groups: Partition, strengths: Floats
) -> Floats:
    """The KKT residual at each point. Each row of `gradients` becomes its violations."""
    residuals, room = np.empty(len(b)), np.empty(b.shape[1])
    for i in range(len(b)):
        l1, l2 = strengths[i, 0], strengths[i, 1]
        residuals[i] = group_violations(room, gradients[i], b[i], penalty, groups, l1, l2)
        for j in range(len(room)):
            gradients[i, j] = room[j]
    return residuals
