"""Wide data: solve a batch of points on a few terms, screen all the others, and choose anew."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.errors import Unsolvable
from solvers.kernels.active_set import State, starting_state
from solvers.kernels.quadratic import Penalty, Quadratic
from solvers.kernels.screening import RANK, Singles
from solvers.quadratic.problem import GramProblem, WideProblem
from solvers.quadratic.screening import Screening
from solvers.quadratic.subproblem import Subproblem, nearest_zero, restricted

MAX_SLOTS = 8000  # the factor takes their square
SPARE_SLOTS = 100
SLOTS_PER_ACTIVE = 1.8


class TooManyTerms(Unsolvable):
    """So many terms are active that their Cholesky factor would not fit."""


class PathSolver(ABC):
    """Solves one output's lasso path on a working set, from the largest alpha down.

    `terms` are those that the kernels see: all of them where there is a Gram matrix.
    """

    terms: Indices
    quadratic: Quadratic
    penalty: Penalty
    state: State
    required: Indices = np.empty(0, np.intp)  # terms that the first working set must hold

    def __init__(self, subproblem: Subproblem) -> None:
        self.subproblem, self.tolerance, self.finished = subproblem, subproblem.tolerance, False
        if isinstance(subproblem.problem, GramProblem):
            self.terms, self.penalty = np.arange(subproblem.problem.terms), subproblem.penalty
            self.quadratic = Quadratic(
                subproblem.problem.matrix, True, subproblem.linear, np.empty(0)
            )
            self.state = starting_state(nearest_zero(subproblem.penalty))

    @abstractmethod
    def propose(self) -> tuple[Floats, Floats]:
        """Solve the next points on `terms`; return their coefficients and l1 strengths."""

    @abstractmethod
    def accept(self, count: int) -> None:
        """Keep the first `count` of the points proposed."""

    def needed(self) -> Indices:
        """The positions in `terms` that must stay."""
        return np.flatnonzero((self.state.b != 0) | (self.state.side != 0))


class _WorkingSet:
    """Chooses a solver's terms. A term keeps its slot while it stays, so the factor holds."""

    def __init__(self, solver: PathSolver) -> None:
        problem, penalty = solver.subproblem.problem, solver.subproblem.penalty
        assert isinstance(problem, WideProblem)
        self.solver, self.problem, self.screening = solver, problem, Screening(solver.subproblem)
        self.inside = np.zeros(problem.terms, bool)
        solver.terms, solver.state = np.empty(0, np.intp), starting_state(np.empty(0))
        solver.quadratic = Quadratic(np.empty((0, problem.count)), False, *np.empty((2, 0)))
        self.start = nearest_zero(penalty)
        self._choose(np.union1d(np.flatnonzero(self.start), solver.required), 0)

    def propose(self, directions: Singles) -> None:
        solver = self.solver
        b, l1 = solver.propose()
        residuals = self.problem.y[solver.subproblem.output] - b @ solver.quadratic.matrix
        self.screening.directions(residuals, l1, directions)

    def review(self, scores: Singles) -> None:
        solver = self.solver
        passed, violators = self.screening.check(scores, solver.terms)
        solver.accept(passed)
        if solver.finished:
            return
        if passed:
            self._choose(solver.terms[solver.needed()], 0)
        else:  # With no progress nothing is evicted, so the same failure cannot come again.
            self._choose(solver.terms, min(len(violators), len(solver.terms)))

    def _choose(self, kept: Indices, more: int) -> None:
        """Fill the slots with `kept` and the most urgent of the rest."""
        solver, problem, held = self.solver, self.problem, len(self.solver.terms)
        active = max(len(solver.needed()), 0 if held else len(kept))
        wanted = max(
            held + more,
            active + int(min(active, problem.count) * (SLOTS_PER_ACTIVE - 1)) + SPARE_SLOTS,
        )
        slots = min(problem.terms, wanted if more or wanted > 1.15 * held else held)
        if slots > MAX_SLOTS:
            raise TooManyTerms(
                "Too many terms are active for LARS. Set `max_features` or a larger `alpha`."
            )
        urgency, inside = self.screening.urgency, self.inside
        urgency[kept] = np.inf
        chosen = np.argpartition(urgency, problem.terms - slots)[-slots:]
        entering = np.sort(chosen[~inside[chosen]])
        inside[solver.terms] = False
        inside[chosen] = True
        free = np.concatenate([np.flatnonzero(~inside[solver.terms]), np.arange(held, slots)])
        matrix = solver.quadratic.matrix
        if slots > held:
            matrix = np.concatenate([matrix, np.empty((slots - held, problem.count))])
            solver.state = _enlarged(solver.state, slots)
        solver.terms = terms = np.concatenate([solver.terms, free[len(free) - slots + held :]])
        terms[free] = entering
        solver.state.b[free] = self.start[entering]
        problem.fetch(entering, free, matrix)
        solver.quadratic = Quadratic(
            matrix, False, solver.subproblem.linear[terms], np.empty(problem.count)
        )
        solver.penalty = restricted(solver.subproblem.penalty, terms)


def run(solvers: Sequence[PathSolver]) -> None:
    """Run each solver to the end of its path. Wide ones share each screening product."""
    problem = solvers[0].subproblem.problem
    if not isinstance(problem, WideProblem):
        for solver in solvers:
            while not solver.finished:
                solver.accept(len(solver.propose()[0]))
        return
    sets = [_WorkingSet(solver) for solver in solvers]
    singles = problem.screen.singles
    while sets := [each for each in sets if not each.solver.finished]:
        directions = np.zeros((len(sets), RANK, len(singles)), np.float32)
        for each, out in zip(sets, directions, strict=True):
            each.propose(out)
        scores = directions.reshape(-1, len(singles)) @ singles
        for each, part in zip(sets, np.split(scores, len(sets)), strict=True):
            each.review(part)


def _enlarged(state: State, slots: int) -> State:
    new, held, size = starting_state(np.zeros(slots)), len(state.b), state.factor.size[0]
    new.b[:held], new.side[:held], new.stale[0] = state.b, state.side, state.stale[0]
    new.factor.upper[:size, :size] = state.factor.upper[:size, :size]
    new.factor.members[:held], new.factor.ridge[:held] = state.factor.members, state.factor.ridge
    new.factor.size[0] = size
    return new
