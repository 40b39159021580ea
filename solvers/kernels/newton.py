"""Newton's method down a path, with a stale Hessian and the exact gradient.

The Hessian only sets the speed: the optimum is wherever the true gradient meets the optimality
conditions. So one Cholesky factor serves many points, and is updated as terms enter and leave.
"""

import math
from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats
from solvers.kernels.active_set import FEW_ACTIVE, State, admit, descend, refactor
from solvers.kernels.families import evaluate
from solvers.kernels.jit import kernel, lean_kernel
from solvers.kernels.quadratic import Penalty, Quadratic, kkt_violations, smooth_span
from solvers.kernels.vectors import add_row_dots, largest, subtract_rows

HISTORY = 3  # earlier points, through which the next is predicted by a parabola
MAX_STEPS = 60  # at one point
ROUGH = 1e-2  # the share of its slope that a step on an outdated ridge may leave
WILD = 12.0  # the most that an extrapolation's weights may add up to in size


class Model(NamedTuple):
    """Some columns of the training rows, with the room in which their loss is evaluated."""

    family: tuple[int, float]
    response: Floats  # the weights, which add up to 1, and then the targets
    offset: Floats
    columns: Floats  # (columns, rows); the first is the intercept's
    eta: Floats  # (outputs, rows), as is `curvature`
    curvature: Floats


class Trail(NamedTuple):
    """One row a point, after `HISTORY` rows for the points before them."""

    positions: Floats  # the log of each strength; NaN for a point that predicts nothing
    b: Floats
    gradients: Floats


@kernel
def _measure(model: Model, b: Floats, slopes: Floats, gradient: Floats) -> None:
    """Set `slopes` to the loss's gradient in η, and `gradient` to its negative one in `b`."""
    columns, eta = model.columns, model.eta
    outputs, rows = eta.shape
    for j in range(len(b)):
        gradient[j] = -b[j]
    if outputs == 1:
        for i in range(rows):
            eta[0, i] = model.offset[i]
        subtract_rows(eta[0], columns, gradient)
    else:
        eta[:] = np.dot(b.reshape(outputs, -1).astype(columns.dtype), columns)
    shape = (rows, outputs, len(model.response))
    evaluate(model.family, shape, False, model.response, eta, slopes, model.curvature)
    if outputs == 1:
        for j in range(len(b)):
            gradient[j] = 0.0
        add_row_dots(gradient, columns, slopes[0])
    else:
        gradient[:] = np.dot(slopes.astype(columns.dtype), columns.T).ravel()
    for j in range(len(b)):
        gradient[j] = -gradient[j]


@lean_kernel
def _reweigh(model: Model, weighted: Floats) -> None:
    """The columns times the root of the curvature, whose products are the Hessian's entries."""
    roots = model.curvature[0]
    for i in range(len(roots)):
        roots[i] = math.sqrt(roots[i])
    for j in range(len(weighted)):
        source, target = model.columns[j], weighted[j]
        for i in range(len(roots)):
            target[i] = source[i] * roots[i]


@lean_kernel
def _predict(state: State, penalty: Penalty, trail: Trail, row: int, gradient: Floats) -> bool:
    """Extrapolate `b` and its gradient to a row, and say whether the two still belong together."""
    at, near, mid, far = (
        trail.positions[row],
        trail.positions[row - 1],
        trail.positions[row - 2],
        trail.positions[row - 3],
    )
    second = (at - near) * (at - far) / ((mid - near) * (mid - far))
    third = (at - near) * (at - mid) / ((far - near) * (far - mid))
    if not abs(second) + abs(third) < WILD:
        second, third = (at - near) / (mid - near), 0.0
    if not abs(second) < WILD:
        second = 0.0
    first, together = 1.0 - second - third, True
    b, past, slopes = state.b, trail.b, trail.gradients
    for j in range(len(b)):
        guess = first * past[row - 1, j] + second * past[row - 2, j] + third * past[row - 3, j]
        gradient[j] = (
            first * slopes[row - 1, j] + second * slopes[row - 2, j] + third * slopes[row - 3, j]
        )
        if state.side[j] != 0.0:
            low, high = smooth_span(
                state.side[j], penalty.l1[j], penalty.lower[j], penalty.upper[j]
            )
            b[j] = min(max(guess, low), high)
        together &= abs(b[j] - guess) <= 1e-15 * abs(guess)
    return together


@kernel
def follow_path(
    model: Model,
    state: State,
    hessian: Quadratic,
    penalty: Penalty,
    targets: Floats,
    trail: Trail,
    start: int,
    slopes: Floats,
    kkt_residuals: Floats,
) -> int:
    """Solve from point `start` on, and return the first point that is left unsolved.

    A row of `targets` holds the l1 and l2 strengths and the tolerance. `slopes` takes each point's
    gradient in η, or the last one's if it has room for one. A Hessian that is given as weighted
    columns is renewed here; one that is given whole must be renewed by the caller.
    """
    b, size = state.b, state.factor.size
    gradient, violations = np.empty(len(b)), np.empty(len(b))
    heaviest, steps = largest(penalty.certificate_scale), 0
    for j in range(len(b)):
        b[j] = trail.b[HISTORY + start - 1, j]
        if b[j] != 0.0 and penalty.lower[j] < b[j] < penalty.upper[j]:
            state.factor.members[size[0]], state.side[j] = j, np.sign(b[j])
            size[0] += 1
    if not hessian.is_gram:
        _measure(model, b, slopes[start % len(slopes)], gradient)
        _reweigh(model, hessian.matrix)
    outdated = True  # whether the factor must be made anew before the next step
    for point in range(start, len(targets)):
        l1, l2, tolerance = targets[point, 0], targets[point, 1], targets[point, 2]
        row, slope = HISTORY + point, slopes[point % len(slopes)]
        # A new factor costs about as much as this many steps.
        worn = steps > 0.15 * (size[0] + 20) * (2 if hessian.is_gram else 1)
        if worn and hessian.is_gram and point > start:
            return point
        moved = point > start and l2 != targets[point - 1, 1] and size[0] <= FEW_ACTIVE
        outdated |= moved or state.stale[0] > size[0] // 8
        measured = not _predict(state, penalty, trail, row, gradient)
        ceiling, previous, entered = np.inf, np.inf, 0
        for step in range(MAX_STEPS + 1):
            if measured:
                _measure(model, b, slope, gradient)
            residual = kkt_violations(violations, gradient, b, penalty, l1, l2)
            if measured:
                if residual <= tolerance:
                    break
                stalled = not entered and residual > 0.5 * previous
                if not np.sum(violations) < np.inf or residual > ceiling or step == MAX_STEPS:
                    return point
                if stalled and hessian.is_gram:
                    return point
                if (stalled or worn) and not hessian.is_gram:
                    _reweigh(model, hessian.matrix)
                    outdated, worn, steps = True, False, 0
                ceiling, previous = min(ceiling, 1e3 * residual + 1e-3), residual
            if outdated:
                refactor(state, hessian, penalty, l2)
            slack, outdated = 0.5 * tolerance / heaviest, False
            entered = admit(state, hessian, penalty, violations, l2, slack, min(MAX_STEPS, 1))
            descend(state, penalty, gradient, l1, l2, slack, ROUGH if size[0] > FEW_ACTIVE else 0.0)
            measured, steps = True, steps + 1
        kkt_residuals[point] = residual
        for j in range(len(b)):
            trail.b[row, j], trail.gradients[row, j] = b[j], gradient[j]
    return len(targets)
