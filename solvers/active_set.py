"""Lasso, elastic net and bounded least squares, exactly, on tall or wide data."""

from collections.abc import Sequence

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.active_set import starting_state, walk
from solvers.kernels.cholesky import append, remove
from solvers.kernels.lead_in import lead_in
from solvers.kernels.quadratic import Penalty, Quadratic
from solvers.objective import Lane, Solution, assembled, nearest_zero, restricted
from solvers.problem import GramProblem
from solvers.working_set import Walker, run

BATCH = 14  # points solved between two checks of a wide problem's other terms


def solve(lanes: Sequence[Lane], max_rounds: int | None) -> list[Solution]:
    walkers = [_GridWalker(lane, max_rounds) for lane in lanes]
    run(walkers)
    return [walker.solution() for walker in walkers]


def with_lead_in(lane: Lane, wanted: bool) -> tuple[Floats, Indices]:
    """The lane's strengths with its long strides broken up, and where its own points lie.

    Warm starts down a short path are the fast way to one small alpha.
    """
    if not wanted:
        return lane.strengths, np.arange(len(lane.strengths))
    return lead_in(lane.strengths, lane.linear, lane.penalty.l1)


class _GridWalker(Walker):
    def __init__(self, lane: Lane, max_rounds: int | None) -> None:
        super().__init__(lane)
        self.max_rounds = max_rounds or _ample(lane.problem.terms)
        self.strengths, self.wanted = with_lead_in(lane, max_rounds is None)
        self.batch = len(self.strengths) if isinstance(lane.problem, GramProblem) else BATCH
        self.pieces: list[tuple[Indices, Floats]] = []
        self.residuals, self.done = np.empty(len(self.strengths)), 0

    def propose(self) -> tuple[Floats, Floats]:
        span = slice(self.done, self.done + self.batch)
        strengths = self.strengths[span]
        self.b = np.empty((len(strengths), len(self.terms)))
        problem = (self.state, self.quadratic, self.penalty, strengths)
        walk(*problem, self.tolerance, self.max_rounds, self.b, self.residuals[span])
        return self.b, strengths[:, 0]

    def accept(self, count: int) -> None:
        # The method reaches the optimum from wherever it stands, so a failure needs no undoing.
        self.pieces.append((self.terms, self.b[:count]))
        self.done += count
        self.finished = self.done == len(self.strengths)

    def solution(self) -> Solution:
        residuals = self.residuals / self.lane.gradient_scale
        whole = isinstance(self.lane.problem, GramProblem)
        solution = (
            Solution(self.terms, self.b, residuals) if whole else assembled(self.pieces, residuals)
        )
        return solution if len(self.wanted) == len(residuals) else solution.take(self.wanted)


def finished(lane: Lane, terms: Indices, b: Floats) -> Floats:
    """The optimum over some terms at the lane's one point, from a `b` that is nearly there."""
    quadratic, penalty = _on(lane, terms)
    state, out = starting_state(b.copy()), np.empty((1, len(terms)))
    state.factor.ridge[:] = lane.strengths[0, 1] * penalty.l2
    append(
        state.factor,
        quadratic,
        np.flatnonzero((b != 0) & (penalty.lower < b) & (b < penalty.upper)),
        0,
    )
    members = state.factor.members[: state.factor.size[0]]
    state.side[members] = np.sign(b[members])
    walk(
        state,
        quadratic,
        penalty,
        lane.strengths,
        lane.tolerance,
        _ample(len(terms)),
        out,
        np.empty(1),
    )
    return out[0]


def _on(lane: Lane, terms: Indices) -> tuple[Quadratic, Penalty]:
    quadratic = Quadratic(lane.problem.gram(terms), True, lane.linear[terms], np.empty(0))
    return quadratic, restricted(lane.penalty, terms)


def _ample(terms: int) -> int:
    """A number of rounds that only a fault could use up."""
    return 200 + 4 * terms


def unpenalised(lane: Lane, solution: Solution) -> Solution:
    """At each point, least squares on the terms that are not zero there, within the bounds."""
    used = solution.b.any(axis=0)
    terms, supports = solution.terms[used], solution.b[:, used] != 0
    quadratic, penalty = _on(lane, terms)
    state, zero = starting_state(nearest_zero(penalty)), np.zeros((1, 2))
    b, residuals = np.empty(supports.shape), np.empty(len(supports))
    for point, support in enumerate(supports):
        for position in np.flatnonzero(~support[state.factor.members[: state.factor.size[0]]])[
            ::-1
        ]:
            remove(state.factor, int(position))
        state.b[~support] = state.side[~support] = 0.0
        lower, upper = (np.where(support, bound, 0.0) for bound in (penalty.lower, penalty.upper))
        pinned = penalty._replace(l1=np.zeros(len(terms)), lower=lower, upper=upper)
        out = (b[point : point + 1], residuals[point : point + 1])
        walk(state, quadratic, pinned, zero, lane.tolerance, _ample(len(terms)), *out)
    whole = np.zeros(solution.b.shape)
    whole[:, used] = b
    return Solution(solution.terms, whole, residuals / lane.gradient_scale)
