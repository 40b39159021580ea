"""The solver for rows that are held in memory: small, square, wide and sparse data."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from solvers.arrays import Floats, Indices, Mask
from solvers.data.rows import Block
from solvers.families import Family
from solvers.groups.newton import solve_batch
from solvers.groups.path import follow_path
from solvers.groups.penalty import GroupPenalty
from solvers.kernels.quadratic import Penalty
from solvers.kernels.warm_starts import warm_start_alphas
from solvers.newton.damped import Evaluation, Optimum, minimise, run
from solvers.newton.hessian_free import ImplicitColumns
from solvers.newton.penalty import PointPenalty
from solvers.newton.row_loss import DenseColumns, RowLoss, response_of
from solvers.newton.screening import BoundedScreening, ExactScreening
from solvers.newton.working_set import MAX_COEFFICIENTS, WorkingSetPath
from solvers.quadratic.problem import Problem, RowProblem, SparseProblem, WideProblem
from solvers.quadratic.ridge import kernel_spectrum

Pieces = list[tuple[Indices, Floats]]  # runs of points, as (columns, coefficients)

WARM_START = 1e-4  # the tolerance of a point that is only a start for the next
FEW_COEFFICIENTS = 64  # so few that a working set would save nothing
SINGLE_CELLS = 2**20  # so many are read sooner in single precision
DENSE_CELLS = 2**22  # of sparse columns that may be made dense


class InMemory:
    def __init__(self, problem: Problem, family: Family, is_lasso: bool = False) -> None:
        self.problem = rows = _holding_rows(problem, is_lasso)
        self._fits_densely = not isinstance(problem, SparseProblem)
        block = rows.block
        bare = replace(block, dense=block.dense[:, :0], sparse=None).take(rows.members)
        self.loss = RowLoss(family, *response_of(bare, problem.scaling.moments.weight))
        self.has_offset = block.offset is not None
        self.mean_offset = float(self.loss.response[0] @ self.loss.offset)

    def minimise(
        self,
        penalty: PointPenalty,
        b: Floats,
        tolerance: float,
        settle: bool,
        included: Mask | bool = False,
    ) -> Optimum:
        """Minimises over the coefficients that are not zero, have no kink, or are `included`.

        The result's residual and Hessian are on those columns alone.
        """
        smooth = penalty.movable & (penalty.l1 * penalty.weights.l1 == 0)
        columns = _columns_of((b != 0) | smooth | included, penalty.outputs)
        places, narrow = penalty.places(columns), penalty.on(columns)
        found = run(
            minimise(narrow, b[places], tolerance, settle),
            self._on(columns, penalty.l1 > 0).evaluate,
        )

        def widened(values: Floats) -> Floats:
            whole = np.zeros(len(b))
            whole[places] = values
            return whole

        unsettled = None if found.unsettled is None else widened(found.unsettled)
        return replace(found, b=widened(found.b), unsettled=unsettled, columns=columns)

    def gradient(self, b: Floats, known: Evaluation | None = None) -> Floats:
        slopes = self.loss.derivatives(self._linear_predictor(b))[0]
        return -np.column_stack([slopes.sum(axis=1), self._products(slopes)]).ravel()

    def reach(self, step: Floats) -> float:
        """The most that a step changes any row's linear predictor."""
        return float(np.abs(self._linear_predictor(step)).max())

    def curvature(self, intercepts: Floats) -> float:
        """The mean curvature of the loss in η, for a model of intercepts alone."""
        eta = np.repeat(intercepts[:, None], self.problem.count, axis=1)
        return self.loss.mean_curvature(self.loss.derivatives(eta)[1])

    def path(
        self, penalty: PointPenalty, start: Optimum, strengths: Floats, tolerance: float
    ) -> tuple[Pieces, Floats]:
        """The optimum at each `(l1, l2)` row, and its KKT residual."""
        ladder, wanted = warm_start_alphas(strengths, start.evaluation.gradient, penalty.weights.l1)
        targets = np.column_stack([ladder, np.full(len(ladder), max(WARM_START, tolerance))])
        targets[wanted, 2] = tolerance
        if isinstance(penalty, GroupPenalty) and targets[:, 0].any():
            solve = partial(solve_batch, partial(self._on, kinked=True), self.gradient, penalty)
            gradient = start.evaluation.gradient
            pieces, residuals = follow_path(penalty, start.b, gradient, targets, solve)
        else:
            pieces, residuals = self._path(penalty, start, targets)
        kept, start_of_run = np.zeros(len(ladder), bool), 0
        kept[wanted] = True
        for place, (columns, b) in enumerate(pieces):
            pieces[place] = columns, b[kept[start_of_run : (start_of_run := start_of_run + len(b))]]
        return pieces, residuals[wanted]

    def _path(
        self, penalty: PointPenalty, start: Optimum, targets: Floats
    ) -> tuple[Pieces, Floats]:
        """A row of `targets` holds the l1 and l2 strengths and the tolerance."""
        problem, size, kinked = self.problem, len(start.b), bool(targets[:, 0].any())
        if size <= FEW_COEFFICIENTS or (not kinked and size <= self._most_dense):
            return WorkingSetPath(self.loss, self._fetch, penalty, None).solve(start.b, targets)
        if not kinked and self._has_kernel_form(penalty):
            return self._by_kernel(penalty, start.b, targets)
        pieces: Pieces = []
        residuals, b = np.empty(0), start.b.reshape(problem.outputs, -1)
        if kinked:
            solver = self._on_working_sets(penalty, start, targets[-1, 2])
            pieces, residuals = solver.solve(b, targets, self._most_held)
        for columns, run_of_points in (piece for piece in pieces[::-1] if len(piece[1])):
            b = np.zeros(b.shape)
            b[:, columns] = run_of_points[-1]
            break
        more, further = self._without_hessian(penalty, b.ravel(), targets[len(residuals) :])
        return pieces + more, np.append(residuals, further)

    @property
    def _most_held(self) -> int:
        """The most coefficients whose columns are held densely, with their Hessian."""
        problem = self.problem
        if isinstance(problem, SparseProblem):
            return min(problem.outputs * (DENSE_CELLS // problem.count), MAX_COEFFICIENTS)
        return MAX_COEFFICIENTS

    @property
    def _most_dense(self) -> int:
        """This is `_most_held`, but never far more than the number of rows."""
        return min(self.problem.outputs * max(self.problem.count + 1, 201), self._most_held)

    def _on_working_sets(
        self, penalty: PointPenalty, start: Optimum, tolerance: float
    ) -> WorkingSetPath:
        problem = self.problem
        fetch: Callable[[Indices], Floats] = self._fetch
        products: Callable[[Floats], Floats] = self._products
        if isinstance(problem, WideProblem) and hasattr(problem, "screen") and penalty.outputs == 1:
            bounds = BoundedScreening(problem, penalty, tolerance)
            return WorkingSetPath(self.loss, fetch, penalty, bounds)
        if isinstance(problem, WideProblem):
            z = self._fetch_all(
                np.float32 if self._singles_do(penalty, start, tolerance) else float
            )
            fetch, products = z.__getitem__, lambda slopes: (z @ slopes.T.astype(z.dtype))[1:].T
        screening = ExactScreening(products, penalty, start.evaluation.gradient, tolerance)
        return WorkingSetPath(self.loss, fetch, penalty, screening)

    def _singles_do(self, penalty: PointPenalty, start: Optimum, tolerance: float) -> bool:
        """Whether the columns are large, and rounding them hardly moves any gradient."""
        if penalty.outputs > 1 or self.problem.count * self.problem.terms < SINGLE_CELLS:
            return False
        slopes = self.loss.derivatives(self._linear_predictor(start.b))[0]
        rounding = 2e-7 * np.linalg.norm(slopes) * penalty.weights.certificate_scale.max()
        return bool(rounding < tolerance / 10)

    def _fetch_all(self, dtype: type) -> np.ndarray:
        z: np.ndarray = np.ones((1 + self.problem.terms, self.problem.count), dtype)
        for first in range(1, len(z), 64):  # so few that their rows stay in cache
            z[first : first + 64] = self._fetch(np.r_[0, first : min(first + 64, len(z))])[1:]
        return z

    def _has_kernel_form(self, penalty: PointPenalty) -> bool:
        places = penalty.places(1 + self.problem.scaling.varying)
        plain = penalty.smooth[places].all() and penalty.weights.l2[places].all()
        return bool(plain and penalty.outputs * self.problem.count <= MAX_COEFFICIENTS)

    def _by_kernel(
        self, penalty: PointPenalty, start: Floats, targets: Floats
    ) -> tuple[Pieces, Floats]:
        """Ridge keeps the coefficients in the span of the rows, so it is solved in that basis."""
        problem, outputs = self.problem, penalty.outputs
        spectrum = kernel_spectrum(problem, penalty.weights.l2[1 : 1 + problem.terms])
        assert spectrum.left is not None
        kept = spectrum.values > 1e-13 * spectrum.values[-1]
        lengths = np.sqrt(spectrum.values[kept])
        z = np.vstack([np.ones(problem.count), spectrum.left.T[kept] / problem.roots])
        # The basis has unit columns, so the penalty weighs each by the inverse of its variance.
        rows = np.zeros((5, outputs, len(z)))
        rows[:, :, :1] = np.array(penalty.on(np.zeros(1, int)).weights)[..., None]
        rows[1:4, :, 1:] = np.array([lengths**-2, lengths * -np.inf, lengths * np.inf])[:, None]
        rows[4, :, 1:] = np.sqrt(len(z)) * penalty.weights.certificate_scale.max()
        b = np.zeros((outputs, len(z)))
        b[:, 0] = start.reshape(outputs, -1)[:, 0]
        rotated = PointPenalty(Penalty(*rows.reshape(5, -1)), outputs)
        solver = WorkingSetPath(self.loss, np.ascontiguousarray(z).__getitem__, rotated, None)
        [(_, path)], residuals = solver.solve(b, targets)
        shrunk = np.zeros((len(path) * outputs, len(kept)))
        shrunk[:, kept] = path[..., 1:].reshape(len(shrunk), -1) / lengths**2
        terms = spectrum.expand(shrunk).reshape(len(path), outputs, -1)
        return [(np.arange(1 + problem.terms), np.dstack([path[..., :1], terms]))], residuals

    def _without_hessian(
        self, penalty: PointPenalty, b: Floats, targets: Floats
    ) -> tuple[Pieces, Floats]:
        pieces, residuals, earlier = [], [], b
        for l1, l2, tolerance in targets:
            # On a grid of even steps, the last step is a good guess at the next.
            guess = np.clip(2 * b - earlier, penalty.weights.lower, penalty.weights.upper)
            guess = np.where(guess * b > 0, guess, b) if len(targets) > 30 else b
            found = run(minimise(penalty.at(l1, l2), guess, tolerance), self._implicit.evaluate)
            earlier, b = b, found.b
            columns = _columns_of(b != 0, penalty.outputs)
            pieces.append((columns, b.reshape(1, penalty.outputs, -1)[..., columns]))
            residuals.append(found.kkt_residual)
        return pieces, np.array(residuals)

    @cached_property
    def _implicit(self) -> ImplicitColumns:
        problem = self.problem
        if isinstance(problem, SparseProblem):
            return ImplicitColumns(self.loss, problem.parts[0], problem.roots, problem.parts[1])
        assert isinstance(problem, WideProblem)
        return ImplicitColumns(self.loss, problem.design, problem.roots, np.zeros(problem.terms))

    def _on(self, columns: Indices, kinked: bool) -> DenseColumns | ImplicitColumns:
        most = self._most_held if kinked else self._most_dense
        if self._fits_densely and isinstance(self.problem, SparseProblem):
            most = MAX_COEFFICIENTS  # The exact Hessian gives the exact degrees of freedom.
        if len(columns) * self.problem.outputs <= max(most, FEW_COEFFICIENTS):
            return DenseColumns(self.loss, self._fetch(columns))
        return self._implicit.on(columns[1:] - 1)

    def _fetch(self, columns: Indices) -> Floats:
        """Standardised columns as rows. The first is the intercept's."""
        problem, z = self.problem, np.empty((len(columns), self.problem.count))
        z[0], terms = problem.roots, columns[1:] - 1
        if isinstance(problem, WideProblem):
            problem.fetch(terms, np.arange(1, len(columns)), z)
        else:
            x, means = self._implicit.x, self._implicit.means
            z[1:] = x[:, terms].T.toarray() - np.outer(means[terms], problem.roots)
        z *= 1 / problem.roots
        return z

    def _linear_predictor(self, b: Floats) -> Floats:
        outputs = self.problem.outputs
        columns = _columns_of(b != 0, outputs)
        if len(columns) > self.problem.terms // 4 + 64:
            return self._implicit.linear_predictor(b)
        return b.reshape(outputs, -1)[:, columns] @ self._fetch(columns)

    def _products(self, residuals: Floats) -> Floats:
        return self.problem.transposed_product(residuals / self.problem.roots)


def _columns_of(chosen: np.ndarray, outputs: int) -> Indices:
    """The columns that have a chosen coefficient, and the intercept's."""
    used = np.asarray(chosen.reshape(outputs, -1).any(axis=0))
    used[0] = True
    return np.flatnonzero(used)


def _holding_rows(problem: Problem, is_lasso: bool) -> RowProblem:
    """The problem with its rows at hand. Cox's run from the latest time to the earliest."""
    if isinstance(problem, RowProblem) and problem.block.event is None:
        return problem
    block: Block = problem.block if isinstance(problem, RowProblem) else problem.rows().load()
    members = problem.members if isinstance(problem, RowProblem) else np.arange(len(block.y))
    if block.event is not None:
        block = block.take(members[np.argsort(-block.y[members, 0], kind="stable")])
    is_sparse = isinstance(problem, SparseProblem) or (is_lasso and _is_sooner_sparse(block))
    filled = block.dense.shape[1] if is_sparse else problem.terms
    if len(problem.gaps) or filled > block.dense.shape[1]:
        dense = problem.scaling.values(block, np.arange(filled))
        block = replace(block, dense=dense, sparse=block.sparse if is_sparse else None)
    kind = SparseProblem if is_sparse else WideProblem
    return kind(problem.scaling, problem.rows, block, np.arange(len(block.y)))


def _is_sooner_sparse(block: Block) -> bool:
    """Tells whether a dense copy would be large and nearly all zeros, as with many levels."""
    if block.sparse is None:
        return False
    cells = len(block.y) * (block.dense.shape[1] + block.sparse.shape[1])
    return cells > max(DENSE_CELLS, 20 * (block.dense.size + block.sparse.nnz))
