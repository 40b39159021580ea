"""Wide data: solve on a few terms, then check all the others with one matrix product.

The product is in single precision and is shared by several lanes. It only screens: a term that
it cannot clear, rounding error and all, joins the working set and is decided in double precision.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.active_set import State, starting_state
from solvers.kernels.quadratic import Penalty, Quadratic
from solvers.kernels.screening import Singles, scan
from solvers.objective import Lane, nearest_zero, restricted
from solvers.problem import GramProblem, WideProblem

MAX_SLOTS = 8000  # the factor takes their square
SPARE_SLOTS = 128
SLOTS_PER_ACTIVE = 2.5
HUGE = 1e30  # within single precision


class TooManyTerms(Exception):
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
        self.walker, self.problem = walker, problem
        ratio = problem.screen.scaling.norm * problem.scaling.affine[2, : problem.terms]
        ratio = np.minimum(ratio, HUGE)
        rows = len(problem.block.y)
        self.heaviest = float(penalty.l1.max()) or 1.0
        self.limits = np.ones((5, problem.terms), np.float32)
        self.limits[0], self.limits[1] = ratio * (penalty.upper > 0), ratio * (penalty.lower < 0)
        self.limits[2] = penalty.l1 / self.heaviest
        # The classical bound on a dot product, for a column of length √rows and a unit residual.
        self.limits[3] = ratio * ((rows + 16) * np.sqrt(rows) * 2.0**-24)
        linear = walker.lane.linear / (np.abs(walker.lane.linear).max() or 1.0)
        pull = np.maximum(linear * (penalty.upper > 0), -linear * (penalty.lower < 0))
        self.urgency: Singles = (pull / np.maximum(self.limits[2], 1e-9)).astype(np.float32)
        walker.terms, walker.state = np.empty(0, np.intp), starting_state(np.empty(0))
        walker.quadratic = Quadratic(np.empty((0, problem.count)), False, *np.empty((2, 0)))
        self.start = nearest_zero(penalty)
        self._choose(np.union1d(np.flatnonzero(self.start), walker.required), 0)

    def residuals(self, out: Singles) -> int:
        """Let the walker propose, and write each point's weighted residual, of length 1."""
        problem, walker = self.problem, self.walker
        b, l1 = walker.propose()
        residuals = (problem.y[walker.lane.output] - b @ walker.quadratic.matrix) * problem.roots
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", residuals, residuals)), 1e-300)
        out[: len(b), problem.members] = residuals / lengths[:, None]
        with np.errstate(over="ignore"):
            self.l1 = np.minimum(l1 * self.heaviest / lengths, HUGE).astype(np.float32)
            self.allowed = float(np.min(walker.tolerance / lengths, initial=HUGE))
        return len(b)

    def review(self, scores: Singles) -> None:
        walker = self.walker
        passed = scan(scores, self.limits, self.l1, self.allowed, self.urgency)
        walker.accept(passed)
        if walker.finished:
            return
        if passed:
            self._choose(walker.terms[walker.needed()], 0)
        else:  # With no progress nothing is evicted, so the same failure cannot come again.
            failures = int(np.count_nonzero((self.urgency > self.allowed) * self.limits[4]))
            self._choose(walker.terms, min(failures, len(walker.terms)))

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
            raise TooManyTerms
        self.urgency[kept] = np.inf
        chosen = np.argpartition(self.urgency, problem.terms - slots)[-slots:]
        outside = self.limits[4]
        entering = chosen[outside[chosen] > 0]
        outside[walker.terms] = 1.0
        outside[chosen] = 0.0
        free = np.concatenate([np.flatnonzero(outside[walker.terms]), np.arange(held, slots)])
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


def run(walkers: Sequence[Walker], batch: int) -> None:
    """Take walkers to their ends. Wide ones share a screen, and propose at most `batch` points."""
    problem = walkers[0].lane.problem
    if not isinstance(problem, WideProblem):
        for walker in walkers:
            while not walker.finished:
                walker.accept(len(walker.propose()[0]))
        return
    sets = [_WorkingSet(walker) for walker in walkers]
    singles = problem.screen.singles
    room = np.empty((batch * len(sets), problem.terms), np.float32)
    while sets := [own for own in sets if not own.walker.finished]:
        residuals, edges = np.zeros((batch * len(sets), len(singles)), np.float32), [0]
        for own in sets:
            edges.append(edges[-1] + own.residuals(residuals[edges[-1] :]))
        scores = np.matmul(residuals[: edges[-1]], singles, out=room[: edges[-1]])
        for own, start, stop in zip(sets, edges, edges[1:], strict=False):
            own.review(scores[start:stop])


def _enlarged(state: State, slots: int) -> State:
    new, held, size = starting_state(np.zeros(slots)), len(state.b), state.factor.size[0]
    new.b[:held], new.side[:held], new.stale[0] = state.b, state.side, state.stale[0]
    new.factor.upper[:size, :size] = state.factor.upper[:size, :size]
    new.factor.members[:held], new.factor.ridge[:held] = state.factor.members, state.factor.ridge
    new.factor.size[0] = size
    return new
