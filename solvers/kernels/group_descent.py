"""The minimum of `b·G·b/2 − c·b` under a group penalty.

A sweep over the groups decides which are zero. On the others the objective is smooth, and Newton's
method finishes it: by conjugate gradients while they are cheaper than a Cholesky factor.
"""

from typing import NamedTuple

import numpy as np

from solvers.arrays import EPSILON, Floats, Indices, Reals
from solvers.kernels.groups import (
    HISTORY,
    Partition,
    dual_norm,
    extrapolate,
    group_violations,
    penalty_change,
    shrink,
    weighted_norm,
)
from solvers.kernels.jit import kernel
from solvers.kernels.quadratic import Penalty, smooth_span
from solvers.kernels.vectors import dot, largest, subtract, subtract_rows

MAX_ROUNDS = 500  # at one point, and two more for each group
FEW_FREE = 48  # coefficients, for which a factor is as cheap as conjugate gradients
DAMPING = 1e-14  # of the diagonal; it gives dependent terms a Cholesky factor


class Face(NamedTuple):
    """The free coefficients, by group. A group's penalty has the Hessian `diag(bend) − u·uᵀ`."""

    free: Indices
    starts: Indices
    bend: Floats
    u: Floats


@kernel
def _sweep(
    gram: Floats,
    penalty: Penalty,
    groups: Partition,
    l1: float,
    l2: float,
    b: Floats,
    gradient: Floats,
) -> None:
    """Set each group to zero if that is its optimum, and else to the least of a diagonal bound."""
    linear, diagonal, moved = np.empty(len(b)), np.empty(len(b)), np.empty(len(b))
    for g in range(len(groups.starts) - 1):
        group = groups.members[groups.starts[g] : groups.starts[g + 1]]
        for j in group:
            linear[j] = gradient[j]
        for k in group:
            if b[k] != 0.0:
                for j in group:
                    linear[j] += gram[k, j] * b[k]
        if len(group) > 1 and dual_norm(linear, penalty.l1, group) <= l1:
            for j in group:
                moved[j] = 0.0
        else:
            for j in group:
                bound = 1e-300
                for k in group:
                    bound += abs(gram[j, k])
                linear[j], diagonal[j] = gradient[j] + bound * b[j], bound + l2 * penalty.l2[j]
            shrink(moved, linear, diagonal, penalty, group, l1)
        for j in group:
            if moved[j] != b[j]:
                subtract(gradient, gram[j], moved[j] - b[j])
                b[j] = moved[j]


@kernel
def face_of(penalty: Penalty, groups: Partition, l1: float, l2: float, b: Floats) -> Face:
    free, starts = np.empty(len(b), np.intp), np.zeros(len(b) + 1, np.intp)
    bend, u, size, count = np.empty(len(b)), np.empty(len(b)), 0, 0
    for g in range(len(groups.starts) - 1):
        group = groups.members[groups.starts[g] : groups.starts[g + 1]]
        norm, j = weighted_norm(b, penalty.l1, group), group[0]
        at_kink = norm == 0.0 and l1 * penalty.l1[j] > 0.0
        if at_kink or not penalty.lower[j] < b[j] < penalty.upper[j]:
            continue
        stiffness = l1 / norm if len(group) > 1 and l1 > 0.0 else 0.0
        for j in group:
            free[size], bend[size] = j, l2 * penalty.l2[j] + stiffness * penalty.l1[j] ** 2
            u[size] = np.sqrt(stiffness) * penalty.l1[j] ** 2 * b[j] / norm if stiffness else 0.0
            size += 1
        count += 1
        starts[count] = size
    return Face(free[:size], starts[: count + 1], bend[:size], u[:size])


@kernel
def face_hessian(gram: Floats, face: Face) -> Floats:
    free, starts, bend, u = face
    hessian = np.empty((len(free), len(free)))
    for g in range(len(starts) - 1):
        for i in range(starts[g], starts[g + 1]):
            row, source = hessian[i], gram[free[i]]
            for k in range(len(free)):
                row[k] = source[np.uintp(free[k])]
            row[i] = (source[free[i]] + bend[i]) * (1 + DAMPING) + 1e-300
            for k in range(starts[g], starts[g + 1]):
                row[k] -= u[i] * u[k]
    return hessian


@kernel
def _conjugate_gradients(
    singles: Reals, face: Face, side: Floats, tolerance: float, step: Floats
) -> bool:
    """Says whether it met the tolerance for about the cost of a factor. `singles` is G in single
    precision, and the preconditioner is the diagonal with each group's own curvature."""
    (free, starts, bend, u), size, unit = face, len(side), largest(side)
    if size < FEW_FREE:
        return False
    left, direction, energy = side.copy(), np.zeros(size), np.inf
    inverse, image = np.empty(size), np.empty(size)
    weights, product = np.zeros(len(singles), np.float32), np.zeros(len(singles), np.float32)
    for i in range(size):
        inverse[i] = 1.0 / (singles[free[i], free[i]] + bend[i])
    for _ in range(size // 4):
        for g in range(len(starts) - 1):
            along, remainder = 0.0, 1.0
            for i in range(starts[g], starts[g + 1]):
                along += u[i] * inverse[i] * left[i]
                remainder -= u[i] ** 2 * inverse[i]
            for i in range(starts[g], starts[g + 1]):
                image[i] = inverse[i] * (left[i] + u[i] * along / max(remainder, EPSILON))
        energy, earlier = dot(left, image), energy
        for i in range(size):
            direction[i] = image[i] + energy / earlier * direction[i]
            weights[free[i]], product[free[i]] = -direction[i] / unit, 0.0
        subtract_rows(product, singles, weights)
        for g in range(len(starts) - 1):
            along = 0.0
            for i in range(starts[g], starts[g + 1]):
                along += u[i] * direction[i]
            for i in range(starts[g], starts[g + 1]):
                image[i] = product[free[i]] * unit + bend[i] * direction[i] - u[i] * along
        length = energy / dot(direction, image)
        if not 0.0 < length < np.inf:
            break
        subtract(step, direction, -length)
        subtract(left, image, length)
        if largest(left) <= tolerance:
            return True
    return False


@kernel
def _by_factor(hessian: Floats, side: Floats, step: Floats) -> None:
    """Leaves the step as it is if rounding has made the Hessian indefinite beyond mending."""
    for attempt in range(4):
        try:
            upper: np.ndarray = np.linalg.cholesky(hessian).T.copy()
        except Exception:
            for i in range(len(side)):
                hessian[i, i] *= 1 + DAMPING * 1e3 ** (attempt + 1)
            continue
        for i in range(len(side)):
            step[i] = side[i]
        for i in range(len(side)):
            step[i] /= upper[i, i]
            subtract(step[i + 1 :], upper[i, i + 1 :], step[i])
        for i in range(len(side) - 1, -1, -1):
            step[i] = (step[i] - dot(upper[i, i + 1 :], step[i + 1 :])) / upper[i, i]
        return


@kernel
def _advance(
    b: Floats, step: Floats, length: float, face: Face, penalty: Penalty, l1: float, moved: Floats
) -> float:
    """Write `b + length·step`, where a group that would turn about stops at zero and a single
    coefficient at its bound. Returns the length at which the first of them stops."""
    first, weights = np.inf, penalty.l1
    for g in range(len(face.starts) - 1):
        start, stop = face.starts[g], face.starts[g + 1]
        if stop - start == 1:
            j = face.free[start]
            low, high = smooth_span(b[j], l1 * weights[j], penalty.lower[j], penalty.upper[j])
            end = high if step[start] > 0.0 else low
            reach = (end - b[j]) / step[start] if step[start] != 0.0 else np.inf
            moved[j] = end if reach <= length else b[j] + length * step[start]
        else:
            square = inward = 0.0
            for i in range(start, stop):
                j = face.free[i]
                square += (weights[j] * b[j]) ** 2
                inward -= weights[j] ** 2 * b[j] * step[i]
            reach = square / inward if l1 * inward > 0.0 else np.inf
            for i in range(start, stop):
                j = face.free[i]
                moved[j] = 0.0 if reach <= length else b[j] + length * step[i]
        first = min(first, reach)
    return first


@kernel
def minimise_quadratic(
    gram: Floats,
    singles: Reals,
    gradient: Floats,
    penalty: Penalty,
    groups: Partition,
    l1: float,
    l2: float,
    tolerance: float,
    b: Floats,
) -> None:
    """Move `b`, and the negative `gradient` with it, until no violation is above the tolerance."""
    violations, change, image = np.empty(len(b)), np.empty(len(b)), np.empty(len(b))
    sweep, direct, best, stalled = True, False, np.inf, 0
    for _ in range(MAX_ROUNDS + 2 * len(groups.starts)):
        if sweep:
            _sweep(gram, penalty, groups, l1, l2, b, gradient)
        group_violations(violations, gradient, b, penalty, groups, l1, l2)
        worst, face = largest(violations), face_of(penalty, groups, l1, l2, b)
        best, stalled = min(best, worst), 0 if worst < 0.9 * best else stalled + 1
        rounding = (1e3 if stalled > 5 else 4) * EPSILON * largest(gradient)
        if not worst > tolerance or worst <= rounding:
            return
        side, step = violations[face.free], np.zeros(len(face.free))
        sweep = largest(side) <= 0.1 * worst
        if sweep:
            continue
        enough = max(1e-3 * largest(side), 0.3 * tolerance)
        direct = (
            direct or stalled > 2 or not _conjugate_gradients(singles, face, side, enough, step)
        )
        if direct:
            _by_factor(face_hessian(gram, face), side, step)
        moved, length, sweep = b.copy(), 1.0, True
        for _ in range(30):
            first = _advance(b, step, length, face, penalty, l1, moved)
            for j in range(len(b)):
                change[j], image[j] = moved[j] - b[j], 0.0
            subtract_rows(image, gram, change)
            gain = dot(change, gradient) + dot(change, image) / 2
            if gain > penalty_change(b, change, penalty, groups, l1, l2):
                for j in range(len(b)):
                    b[j], gradient[j] = moved[j], gradient[j] + image[j]
                # What has just been stopped is left there until the others have settled.
                sweep = length < min(first, 1.0)
                break
            length = min(length / 2, first)


@kernel
def minimise_path(
    gram: Floats,
    singles: Reals,
    linear: Floats,
    penalty: Penalty,
    groups: Partition,
    targets: Floats,
    b: Floats,
) -> None:
    """Fill each row of `b` after the first `HISTORY`, for rows of l1, l2 and tolerance."""
    for row in range(HISTORY, len(b)):
        extrapolate(b, targets, row, penalty)
        gradient, (l1, l2, tolerance) = linear.copy(), targets[row]
        subtract_rows(gradient, gram, b[row])
        minimise_quadratic(gram, singles, gradient, penalty, groups, l1, l2, tolerance, b[row])
