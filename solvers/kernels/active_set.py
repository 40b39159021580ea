"""The exact active-set method, down a path of penalties.

At each point: take the Newton step on the active terms, step back to the first sign change or
bound and drop that term, admit those that violate the optimality conditions, and repeat until
none does. Every step lowers the objective, so no active set comes twice.
"""

from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.cholesky import Factor, append, empty_factor, remove, solve
from solvers.kernels.jit import lean_kernel, lean_subroutine
from solvers.kernels.quadratic import Penalty, Quadratic, kkt_violations, refresh, smooth_span
from solvers.kernels.vectors import dot, largest

MAX_REFINEMENTS = 6
ROUGH = 0.1  # the share of its slope that a step may leave while the active set still changes
ROUGH_ROUNDS = 5
FEW_ACTIVE = 48  # terms that are factored anew sooner than an outdated factor is iterated on


class State(NamedTuple):
    """This is the method's progress, which carries over between points and between calls."""

    factor: Factor
    b: Floats
    side: Floats  # ±1 for an active term, by the side of zero that it is on; 0 for the others
    stale: Indices  # [the extra iterations that an outdated ridge in the factor has cost]
    queue: Indices
    work: Floats


def starting_state(b: Floats) -> State:
    terms = len(b)
    stale, queue = np.zeros(1, np.intp), np.empty(terms, np.intp)
    return State(empty_factor(terms), b, np.zeros(terms), stale, queue, np.empty((9, terms)))


@lean_kernel
def _newton(state: State, penalty: Penalty, l2: float, tolerance: float, roughness: float) -> None:
    """The Newton step in `work[1]` for the slope in `work[0]`; what it leaves is in `work[2]`.

    An elastic net's ridge changes at every point. The factor, M, keeps an earlier ridge and
    preconditions conjugate gradients on `M + diag(change)`, which needs no product with G.
    """
    factor, work, size = state.factor, state.work, state.factor.size[0]
    slope, step, left = work[0, :size], work[1, :size], work[2, :size]
    solved, direction, image, change = work[3], work[4], work[5], work[6, :size]
    for i in range(size):
        term = factor.members[i]
        change[i] = l2 * penalty.l2[term] - factor.ridge[term]
        step[i] = left[i] = direction[i] = image[i] = 0.0
    if largest(change) == 0.0:
        solve(factor, slope, step)
        return
    for i in range(size):
        left[i] = slope[i]
    previous, enough = 1.0, max(tolerance / 4, roughness * largest(slope))
    for _ in range(50):
        solve(factor, left, solved)
        energy = dot(left, solved)
        keep, curvature = energy / previous, 0.0
        for i in range(size):
            direction[i] = solved[i] + keep * direction[i]
            image[i] = left[i] + keep * image[i]
            curvature += direction[i] * (image[i] + change[i] * direction[i])
        if not curvature > 0.0:
            return
        length, previous = energy / curvature, energy
        for i in range(size):
            step[i] += length * direction[i]
            left[i] -= length * (image[i] + change[i] * direction[i])
        if largest(left) <= enough:
            return
        state.stale[0] += 1


@lean_kernel
def descend(
    state: State,
    penalty: Penalty,
    gradient: Floats,
    l1: float,
    l2: float,
    tolerance: float,
    roughness: float,
) -> None:
    """Minimise over the active terms, dropping each that reaches zero or a bound.

    A step on an outdated factor may leave `roughness` times its slope.
    """
    factor, b, side, members = state.factor, state.b, state.side, state.factor.members
    slope, step, left = state.work[0], state.work[1], state.work[2]
    reach, edge = state.work[3], state.work[4]
    for i in range(factor.size[0]):
        j = members[i]
        slope[i] = gradient[j] - l2 * penalty.l2[j] * b[j] - l1 * penalty.l1[j] * side[j]
    while factor.size[0]:
        _newton(state, penalty, l2, tolerance, roughness)
        length = 1.0
        for i in range(factor.size[0]):
            j = members[i]
            low, high = smooth_span(side[j], penalty.l1[j], penalty.lower[j], penalty.upper[j])
            edge[i] = high if step[i] > 0.0 else low
            reach[i] = max((edge[i] - b[j]) / step[i], 0.0) if step[i] != 0.0 else np.inf
            length = min(length, reach[i])
        for i in range(factor.size[0] - 1, -1, -1):
            j = members[i]
            b[j] += length * step[i]
            slope[i] += length * (left[i] - slope[i])
            if reach[i] <= length:
                b[j], side[j] = edge[i], 0.0
                remove(factor, i)
                for later in range(i, factor.size[0]):
                    slope[later] = slope[later + 1]
        if not length < 1.0:
            return


@lean_subroutine
def admit(
    state: State,
    quadratic: Quadratic,
    penalty: Penalty,
    violations: Floats,
    l2: float,
    tolerance: float,
    insist: int,
) -> int:
    """Activate the terms that violate their conditions most, and return how many entered."""
    factor, queue, before = state.factor, state.queue, state.factor.size[0]
    count = 0
    for j in range(len(violations)):
        if abs(violations[j]) > tolerance and state.side[j] == 0.0:
            queue[count] = j
            count += 1
    # Correlated terms violate together though few of them belong, so admit a few at a time.
    taken = min(count, 8 + before // 8)
    for first in range(taken):
        best = first
        for i in range(first + 1, count):
            if abs(violations[queue[i]]) > abs(violations[queue[best]]):
                best = i
        queue[first], queue[best] = queue[best], queue[first]
        factor.ridge[queue[first]] = l2 * penalty.l2[queue[first]]
    append(factor, quadratic, queue[:taken], insist)
    for j in factor.members[before : factor.size[0]]:
        state.side[j] = 1.0 if (state.b[j] if state.b[j] != 0.0 else violations[j]) > 0.0 else -1.0
    return factor.size[0] - before


@lean_subroutine
def refactor(state: State, quadratic: Quadratic, penalty: Penalty, l2: float) -> None:
    factor, size = state.factor, state.factor.size[0]
    for i in range(size):
        state.queue[i] = j = factor.members[i]
        factor.ridge[j] = l2 * penalty.l2[j]
    factor.size[0] = state.stale[0] = 0
    append(factor, quadratic, state.queue[:size], size + 1)


@lean_kernel
def solve_points(
    state: State,
    quadratic: Quadratic,
    penalty: Penalty,
    strengths: Floats,
    linears: Floats,
    tolerance: float,
    max_rounds: int,
    out: Floats,
    residuals: Floats,
) -> None:
    """Solve at each `(l1, l2)` row of `strengths`, into rows of `out` and KKT `residuals`.

    `linears`, unless it is empty, gives each point a linear term of its own.
    """
    b, violations, gradient, earlier = state.b, state.work[6], state.work[7], state.work[8]
    factor_size = state.factor.size
    slack = tolerance + refresh(gradient, quadratic, b)
    for point in range(len(strengths)):
        l1, l2 = strengths[point, 0], strengths[point, 1]
        if len(linears):
            for j in range(len(b)):
                gradient[j] += linears[point, j] - quadratic.linear[j]
                quadratic.linear[j] = linears[point, j]
        moved = point > 0 and l2 != strengths[point - 1, 1]
        if state.stale[0] > factor_size[0] // 8 or (moved and factor_size[0] <= FEW_ACTIVE):
            refactor(state, quadratic, penalty, l2)
        # The gradient is piecewise linear in l1: its trend tells which terms are about to enter.
        span = strengths[point - 1, 0] - strengths[point - 2, 0] if point >= 2 else 0.0
        if span < 0.0 and not len(linears):
            onward = (l1 - strengths[point - 1, 0]) / span
            for j in range(len(b)):
                earlier[j] = gradient[j] + onward * (gradient[j] - earlier[j])
            kkt_violations(violations, earlier, b, penalty, l1, l2)
            admit(state, quadratic, penalty, violations, l2, slack, min(point, 0))
        for j in range(len(b)):
            earlier[j] = gradient[j]
        refinements = 0
        for done in range(max_rounds):
            rough = not refinements and done < ROUGH_ROUNDS and factor_size[0] > FEW_ACTIVE
            descend(state, penalty, gradient, l1, l2, slack, ROUGH if rough else 0.0)
            slack = tolerance + refresh(gradient, quadratic, b)
            residuals[point] = kkt_violations(violations, gradient, b, penalty, l1, l2)
            if largest(violations) <= slack or refinements == MAX_REFINEMENTS:
                break
            if not admit(state, quadratic, penalty, violations, l2, slack, min(max_rounds, 1)):
                refinements += 1
                if state.stale[0] and refinements > 2:
                    refactor(state, quadratic, penalty, l2)
        for j in range(len(b)):
            out[point, j] = b[j]
