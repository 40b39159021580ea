"""The knots of least angle regression and of the lasso, and any point between them."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.errors import Unsolvable
from solvers.kernels.cholesky import append
from solvers.kernels.homotopy import follow
from solvers.quadratic.problem import GramProblem, SparseProblem
from solvers.quadratic.subproblem import Solution, Subproblem, assembled
from solvers.quadratic.working_set import PathSolver, run

BATCH = 24  # knots found between two checks of a wide problem's other terms
GRAM_BATCH = 96  # and between two renewals of the gradient, where there is nothing to check


@dataclass(frozen=True)
class Stops:
    """When to stop short of the subproblem's last point, and whether terms may leave."""

    steps: int | None = None
    features: int | None = None
    drops: bool = True


def knots(
    subproblem: Subproblem, stops: Stops, alpha_max: tuple[Floats, float]
) -> tuple[Floats, Solution]:
    """The l1 strength and the solution at each knot, from alpha_max to the last point."""
    penalty = subproblem.penalty
    if isinstance(subproblem.problem, SparseProblem):
        raise Unsolvable(
            "LARS needs a dense factor, which this many sparse terms rule out. Use the lasso."
        )
    if any(bound[np.isfinite(bound)].any() for bound in (penalty.lower, penalty.upper)):
        raise Unsolvable("LARS takes no bound other than 0. Use another solver.")
    solver = _KnotSolver(subproblem, stops, *alpha_max)
    run([solver])
    return solver.result()


def between(positions: Floats, b: Floats, wanted: Floats) -> Floats:
    """Coefficients at `wanted`, on the straight lines between knots whose `positions` descend."""
    after = np.minimum(np.searchsorted(-positions, -wanted), len(positions) - 1)
    before = np.maximum(after - 1, 0)
    span = positions[before] - positions[after]
    share = np.divide(wanted - positions[after], span, np.zeros(len(span)), where=span > 0)
    share = np.clip(share, 0.0, 1.0)[:, None]
    return b[after] * (1 - share) + b[before] * share


def solve(
    subproblem: Subproblem, max_steps: int | None, alpha_max: tuple[Floats, float]
) -> Solution:
    """The subproblem's own points. Each ridge strength has a path of its own."""
    pieces, l1, l2 = [], subproblem.strengths[:, 0], subproblem.strengths[:, 1]
    for points in np.split(np.arange(len(l1)), np.flatnonzero(np.diff(l2)) + 1):
        alphas, solution = knots(
            subproblem.at(*subproblem.strengths[points[-1]]), Stops(max_steps), alpha_max
        )
        pieces.append((solution.terms, between(alphas, solution.b, l1[points])))
    solution = assembled(pieces, np.empty(0))
    b = solution.spread(subproblem.problem.terms)
    return Solution(
        solution.terms,
        solution.b,
        subproblem.kkt_residuals(b, subproblem.linear - subproblem.problem.product(b)),
    )


class _KnotSolver(PathSolver):
    def __init__(self, subproblem: Subproblem, stops: Stops, start: Floats, top: float) -> None:
        super().__init__(subproblem)
        self.stops, (self.end, self.l2) = stops, subproblem.strengths[-1]
        terms = np.flatnonzero(start)
        self.required, self.alphas = terms, [max(top, self.end)]
        self.pieces: list[tuple[Indices, Floats]] = [(terms, start[None, terms])]
        self.residuals = [0.0]
        self.last, self.placed = (terms, start[terms]), False
        self.finished = top <= self.end
        self.batch = GRAM_BATCH if isinstance(subproblem.problem, GramProblem) else BATCH

    def _return_to_last_knot(self) -> None:
        state, (terms, b) = self.state, self.last
        order = np.argsort(self.terms)
        slots = order[np.searchsorted(self.terms, terms, sorter=order)]
        state.b[:] = state.side[:] = state.factor.size[0] = 0
        state.b[slots], state.side[slots] = b, np.sign(b)
        state.factor.ridge[slots] = self.l2 * self.penalty.l2[slots]
        append(state.factor, self.quadratic, slots, len(slots) + 1)
        self.placed = True

    def propose(self) -> tuple[Floats, Floats]:
        if not self.placed:
            self._return_to_last_knot()
        room = min(self.batch, (self.stops.steps or 2**62) + 1 - len(self.alphas))
        b, found = np.empty((room, len(self.terms))), np.empty((2, room))
        problem = (self.state, self.quadratic, self.penalty, (self.alphas[-1], self.end))
        count = follow(*problem, self.l2, self.stops.drops, self.tolerance, b, found)
        self.b, self.found = b[:count], found[:, :count]
        return self.b, self.found[0]

    def accept(self, count: int) -> None:
        stops, b = self.stops, self.b[:count]
        kept = count
        if stops.features is not None and (crowded := (b != 0).sum(1) > stops.features).any():
            kept = int(crowded.argmax())
        self.pieces.append((self.terms, b[:kept]))
        self.alphas.extend(self.found[0, :kept])
        self.residuals.extend(self.found[1, :kept])
        if kept:
            self.last = (self.terms[b[kept - 1] != 0], b[kept - 1][b[kept - 1] != 0])
        self.placed = count == len(self.b)
        if not self.placed:
            self._return_to_last_knot()
        ended = self.alphas[-1] <= self.end or len(self.alphas) > (stops.steps or 2**62)
        self.finished = ended or kept < count or not len(self.b)

    def result(self) -> tuple[Floats, Solution]:
        residuals = np.array(self.residuals) / self.subproblem.gradient_scale
        return np.array(self.alphas), assembled(self.pieces, residuals)
