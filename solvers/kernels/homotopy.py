"""Least angle regression: the path's exact knots, one event at a time."""

import numpy as np

from solvers.arrays import EPSILON, Floats
from solvers.kernels.active_set import State
from solvers.kernels.cholesky import append, remove, solve
from solvers.kernels.jit import lean_kernel
from solvers.kernels.quadratic import Penalty, Quadratic, kkt_violation, refresh, subtract_product

TIE = 1e-12


@lean_kernel
def _next_event(
    state: State, penalty: Penalty, alpha: float, end: float, drops: bool, tolerance: float
) -> tuple[int, float, float]:
    """The next term to enter or leave (−1: none), its new side, and the share of the way there.

    Among tied events the lowest index goes first, which by Murty's rule cannot cycle.
    """
    b, step, change, gradient = state.b, state.work[2], state.work[3], state.work[7]
    chosen, chosen_side, nearest = -1, 0.0, np.inf
    for j in range(len(b)):
        side, share = 0.0, np.inf
        if state.side[j] == 0.0:
            arrival = gradient[j] + change[j]
            side = 1.0 if arrival > 0.0 else -1.0
            # A term that depends on the active ones rides the boundary, and has no excess.
            excess = abs(arrival) - end * penalty.l1[j]
            if excess > tolerance and (penalty.upper[j] if side > 0.0 else penalty.lower[j]) != 0.0:
                room = alpha * penalty.l1[j] - side * gradient[j]
                share = room / (room + excess) if room > tolerance else 0.0
        elif (b[j] + step[j]) * state.side[j] < -tolerance:
            bound = penalty.lower[j] if state.side[j] > 0.0 else penalty.upper[j]
            if bound == 0.0 or (drops and penalty.l1[j] > 0.0):
                share = max(-b[j] / step[j], 0.0)
        if share < nearest * (1.0 - TIE):
            chosen, chosen_side, nearest = j, side, share
    return chosen, chosen_side, min(nearest, 1.0)


@lean_kernel
def follow(
    state: State,
    quadratic: Quadratic,
    penalty: Penalty,
    span: tuple[float, float],
    l2: float,
    drops: bool,
    tolerance: float,
    out: Floats,
    found: Floats,
) -> int:
    """Go from l1 strength `span[0]` towards `span[1]` until `out` is full; return the knots made.

    `found` gets two rows: each knot's strength, and its KKT residual.
    With `drops`, a term leaves as its coefficient reaches zero, which gives the lasso's path.
    """
    factor, b, side, members = state.factor, state.b, state.side, state.factor.members
    slope, solved, step, change = state.work[0], state.work[1], state.work[2], state.work[3]
    gradient = state.work[7]
    alpha, end = span
    rounding = refresh(gradient, quadratic, b)
    knots = ties = 0
    while knots < len(out) and alpha > end and ties < 100 + 10 * len(b):
        # Aiming at the end from the gradient as it stands also undoes earlier rounding.
        for i in range(factor.size[0]):
            j = members[i]
            aim = np.sign(gradient[j]) if penalty.l1[j] > 0.0 and not drops else side[j]
            slope[i] = gradient[j] - l2 * penalty.l2[j] * b[j] - end * penalty.l1[j] * aim
        solve(factor, slope, solved)
        for j in range(len(b)):
            step[j] = change[j] = 0.0
        distance = 0.0
        for i in range(factor.size[0]):
            step[members[i]] = solved[i]
            distance += abs(solved[i])
        subtract_product(change, quadratic, step)
        slack = tolerance + rounding + 4 * EPSILON * distance
        term, new_side, share = _next_event(state, penalty, alpha, end, drops, slack)
        for j in range(len(b)):
            moved = b[j] + share * step[j]
            b[j] = moved if abs(moved) > 4 * TIE * abs(b[j]) else 0.0
            gradient[j] += share * change[j]
        alpha = end if term < 0 else alpha - share * (alpha - end)
        if term >= 0:
            side[term] = new_side
        if term >= 0 and new_side != 0.0:
            factor.ridge[term], state.queue[0] = l2 * penalty.l2[term], term
            append(factor, quadratic, state.queue[:1], min(len(b), 1))
        elif term >= 0:
            b[term], position = 0.0, 0
            while members[position] != term:
                position += 1
            remove(factor, position)
        ties += 1
        if share > 0.0:
            worst = 0.0
            for j in range(len(b)):
                out[knots, j] = b[j]
                signed = b[j] if drops or b[j] == 0.0 else np.sign(gradient[j])
                l1, ridge = alpha * penalty.l1[j], l2 * penalty.l2[j]
                excess = kkt_violation(
                    gradient[j], signed, l1, ridge, penalty.lower[j], penalty.upper[j]
                )
                worst = max(worst, abs(excess) * penalty.certificate_scale[j])
            found[0, knots], found[1, knots] = alpha, worst
            knots, ties = knots + 1, 0
    return knots
