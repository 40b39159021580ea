"""Wide data: solve a batch of points on a few terms, screen all the others, and choose anew."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.errors import Unsolvable
from solvers.kernels.active_set import State, starting_state
from solvers.kernels.quadratic import Penalty, Quadratic
from solvers.kernels.screening import RANK, Singles
from solvers.objective import Lane, nearest_zero, restricted
from solvers.problem import GramProblem, WideProblem
from solvers.screening import Screening, scored

MAX_SLOTS = 8000  # the factor takes their square
SPARE_SLOTS = 100
SLOTS_PER_ACTIVE = 1.8


class TooManyTerms(Unsolvable):
    """So many terms are active that their Cholesky factor would not fit."""


class Walker(ABC):
    """A lane on its way down a path, a batch of points at a time.

    `terms` are those that the kernels see: all of them where there is a Gram matrix.
    """

    terms: Indices
    quadratic: Quadratic
    penalty: Penalty
    state: State
    required: Indices = np.empty(0, np.intp)  # terms that the first working set must hold

    def __init__(self, lane: Lane) -> None:
        self.lane, self.tolerance, self.finished = lane, lane.tolerance, False
        if isinstance(lane.problem, GramProblem):
            self.terms, self.penalty = np.arange(lane.problem.terms), lane.penalty
            self.quadratic = Quadratic(lane.problem.matrix, True, lane.linear, np.empty(0))
            self.state = starting_state(nearest_zero(lane.penalty))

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
    """Chooses a walker's terms. A term keeps its slot while it stays, so the factor holds."""

    def __init__(self, walker: Walker) -> None:
        problem, penalty = walker.lane.problem, walker.lane.penalty
        assert isinstance(problem, WideProblem)
        self.walker, self.problem, self.screening = walker, problem, Screening(walker.lane)
        self.inside = np.zeros(problem.terms, bool)
        walker.terms, walker.state = np.empty(0, np.intp), starting_state(np.empty(0))
        walker.quadratic = Quadratic(np.empty((0, problem.count)), False, *np.empty((2, 0)))
        self.start = nearest_zero(penalty)
        self._choose(np.union1d(np.flatnonzero(self.start), walker.required), 0)

    def propose(self, directions: Singles) -> None:
        walker = self.walker
        b, l1 = walker.propose()
        residuals = self.problem.y[walker.lane.output] - b @ walker.quadratic.matrix
        self.screening.directions(residuals, l1, directions)

    def review(self, scores: Singles) -> None:
        walker = self.walker
        passed, violators = self.screening.check(scores, walker.terms)
        walker.accept(passed)
        if walker.finished:
            return
        if passed:
            self._choose(walker.terms[walker.needed()], 0)
        else:  # With no progress nothing is evicted, so the same failure cannot come again.
            self._choose(walker.terms, min(len(violators), len(walker.terms)))

    def _choose(self, kept: Indices, more: int) -> None:
        """Fill the slots with `kept` and the most urgent of the rest."""
        walker, problem, held = self.walker, self.problem, len(self.walker.terms)
        active = max(len(walker.needed()), 0 if held else len(kept))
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
        inside[walker.terms] = False
        inside[chosen] = True
        free = np.concatenate([np.flatnonzero(~inside[walker.terms]), np.arange(held, slots)])
        matrix = walker.quadratic.matrix
        if slots > held:
            matrix = np.concatenate([matrix, np.empty((slots - held, problem.count))])
            walker.state = _enlarged(walker.state, slots)
        walker.terms = terms = np.concatenate([walker.terms, free[len(free) - slots + held :]])
        terms[free] = entering
        walker.state.b[free] = self.start[entering]
        problem.fetch(entering, free, matrix)
        walker.quadratic = Quadratic(
            matrix, False, walker.lane.linear[terms], np.empty(problem.count)
        )
        walker.penalty = restricted(walker.lane.penalty, terms)


def run(walkers: Sequence[Walker]) -> None:
    """Take walkers to their ends. Wide ones share each screening product."""
    problem = walkers[0].lane.problem
    if not isinstance(problem, WideProblem):
        for walker in walkers:
            while not walker.finished:
                walker.accept(len(walker.propose()[0]))
        return
    sets = [_WorkingSet(walker) for walker in walkers]
    singles = problem.screen.singles
    while sets := [own for own in sets if not own.walker.finished]:
        directions = np.zeros((len(sets), RANK, len(singles)), np.float32)
        for own, out in zip(sets, directions, strict=True):
            own.propose(out)
        scores = scored(directions.reshape(-1, len(singles)), singles)
        for own, part in zip(sets, np.split(scores, len(sets)), strict=True):
            own.review(part)


def _enlarged(state: State, slots: int) -> State:
    new, held, size = starting_state(np.zeros(slots)), len(state.b), state.factor.size[0]
    new.b[:held], new.side[:held], new.stale[0] = state.b, state.side, state.stale[0]
    new.factor.upper[:size, :size] = state.factor.upper[:size, :size]
    new.factor.members[:held], new.factor.ridge[:held] = state.factor.members, state.factor.ridge
    new.factor.size[0] = size
    return new
