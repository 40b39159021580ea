"""Lasso, elastic net and bounded least squares, exactly, on tall or wide data."""

from collections.abc import Sequence

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.active_set import solve_points, starting_state
from solvers.kernels.cholesky import append, remove
from solvers.kernels.quadratic import Penalty, Quadratic
from solvers.kernels.warm_starts import warm_start_alphas
from solvers.quadratic.problem import GramProblem
from solvers.quadratic.subproblem import Solution, Subproblem, assembled, nearest_zero, restricted
from solvers.quadratic.working_set import PathSolver, run

BATCH = 14  # points solved between two checks of a wide problem's other terms
_SAME_LINEAR = np.empty((0, 0))


def solve(subproblems: Sequence[Subproblem], max_rounds: int | None) -> list[Solution]:
    solvers = [_GridSolver(subproblem, max_rounds) for subproblem in subproblems]
    run(solvers)
    return [solver.solution() for solver in solvers]


def with_warm_starts(subproblem: Subproblem, wanted: bool) -> tuple[Floats, Indices]:
    """Adds strengths within the path's long strides, and says where the original points lie.

    Warm starts down a short path are the fast way to one small alpha.
    """
    if not wanted:
        return subproblem.strengths, np.arange(len(subproblem.strengths))
    return warm_start_alphas(subproblem.strengths, subproblem.linear, subproblem.penalty.l1)


class _GridSolver(PathSolver):
    def __init__(self, subproblem: Subproblem, max_rounds: int | None) -> None:
        super().__init__(subproblem)
        self.max_rounds = max_rounds or _ample(subproblem.problem.terms)
        self.strengths, self.wanted = with_warm_starts(subproblem, max_rounds is None)
        self.batch = len(self.strengths) if isinstance(subproblem.problem, GramProblem) else BATCH
        self.pieces: list[tuple[Indices, Floats]] = []
        self.residuals, self.done = np.empty(len(self.strengths)), 0

    def propose(self) -> tuple[Floats, Floats]:
        span = slice(self.done, self.done + self.batch)
        strengths = self.strengths[span]
        self.b = np.empty((len(strengths), len(self.terms)))
        problem = (self.state, self.quadratic, self.penalty, strengths, _SAME_LINEAR)
        solve_points(*problem, self.tolerance, self.max_rounds, self.b, self.residuals[span])
        return self.b, strengths[:, 0]

    def accept(self, count: int) -> None:
        # The method reaches the optimum from wherever it stands, so a failure needs no undoing.
        self.pieces.append((self.terms, self.b[:count]))
        self.done += count
        self.finished = self.done == len(self.strengths)

    def solution(self) -> Solution:
        residuals = self.residuals / self.subproblem.gradient_scale
        whole = isinstance(self.subproblem.problem, GramProblem)
        solution = (
            Solution(self.terms, self.b, residuals) if whole else assembled(self.pieces, residuals)
        )
        return solution if len(self.wanted) == len(residuals) else solution.take(self.wanted)


def finished(subproblem: Subproblem, terms: Indices, b: Floats) -> Floats:
    """Solves the subproblem's one point exactly on some terms, from a `b` that is near."""
    quadratic, penalty = _on(subproblem, terms)
    strengths, linears = subproblem.strengths, quadratic.linear[None]
    return solve_quadratics(quadratic.matrix, linears, penalty, strengths, b, subproblem.tolerance)[
        0
    ]


def solve_quadratics(
    gram: Floats, linears: Floats, penalty: Penalty, strengths: Floats, b: Floats, tolerance: float
) -> Floats:
    """The optimum for each row of `linears` and `strengths`, from a `b` that is near the first."""
    quadratic = Quadratic(gram, True, linears[0].copy(), np.empty(0))
    state, out = starting_state(b.copy()), np.empty(linears.shape)
    state.factor.ridge[:] = strengths[0, 1] * penalty.l2
    inside = (b != 0) & (penalty.lower < b) & (b < penalty.upper)
    append(state.factor, quadratic, np.flatnonzero(inside), 0)
    members = state.factor.members[: state.factor.size[0]]
    state.side[members] = np.sign(b[members])
    limits = float(tolerance), _ample(len(b))
    solve_points(state, quadratic, penalty, strengths, linears, *limits, out, np.empty(len(out)))
    return out


def _on(subproblem: Subproblem, terms: Indices) -> tuple[Quadratic, Penalty]:
    quadratic = Quadratic(
        subproblem.problem.gram(terms), True, subproblem.linear[terms], np.empty(0)
    )
    return quadratic, restricted(subproblem.penalty, terms)


def _ample(terms: int) -> int:
    """A number of rounds that only a fault could use up."""
    return 200 + 4 * terms


def unpenalised(subproblem: Subproblem, solution: Solution) -> Solution:
    """Refits each point by least squares on its terms that are not zero, within the bounds."""
    used = solution.b.any(axis=0)
    terms, supports = solution.terms[used], solution.b[:, used] != 0
    quadratic, penalty = _on(subproblem, terms)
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
        solve_points(
            state,
            quadratic,
            pinned,
            zero,
            _SAME_LINEAR,
            subproblem.tolerance,
            _ample(len(terms)),
            *out,
        )
    whole = np.zeros(solution.b.shape)
    whole[:, used] = b
    return Solution(solution.terms, whole, residuals / subproblem.gradient_scale)
