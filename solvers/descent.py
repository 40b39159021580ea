"""Coordinate descent on working sets, for problems too large to factor and for those who ask.

Sweeps find which terms are active and their signs. Conjugate gradients then finish the smooth
problem on those terms, where sweeps alone would crawl. Where even they have cost as much as a
Cholesky factor would, the active-set method finishes the point.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from solvers import conjugate
from solvers.active_set import finished, with_lead_in
from solvers.arrays import EPSILON, Floats, Indices
from solvers.kernels.descent import SparseColumns, combine, correlate, sweep
from solvers.kernels.quadratic import pulls
from solvers.objective import (
    CERTIFIED,
    TOLERANCE,
    Lane,
    Solution,
    assembled,
    is_bounded,
    nearest_zero,
)
from solvers.problem import Problem, SparseProblem, WideProblem, compressed
from solvers.recipe import Recipe

MAX_PASSES = 200_000  # over the working set, at one point
MAX_FACTORED = 4000  # terms
ROUND_COST = 100_000  # the driver's own time for a round, in multiplications
SWEEPS = 2  # between two runs of conjugate gradients


def solve(lane: Lane, recipe: Recipe) -> Solution:
    strengths, wanted = with_lead_in(lane, recipe.max_iter is None)
    descent = _Descent(lane, recipe)
    pieces, residuals, earlier = [], [], descent.b.copy()
    for point, (l1, l2) in enumerate(strengths):
        latest = descent.b.copy()
        span = strengths[point - 1, 0] - strengths[point - 2, 0] if point > 1 else 0
        if span < 0:  # The path is piecewise linear in l1, so its trend is a close first guess.
            guess = latest + (l1 - strengths[point - 1, 0]) / span * (latest - earlier)
            guess = np.clip(guess, lane.penalty.lower, lane.penalty.upper)
            descent.b[:] = np.where(guess * latest > 0, guess, descent.start)
        earlier = latest
        # A lead-in point is only a start for the next.
        residual = descent.minimise(l1, l2, 1.0 if point in wanted else 1e5)
        if point in wanted:
            terms = np.flatnonzero(descent.b)
            pieces.append((terms, descent.b[None, terms]))
            residuals.append(residual / lane.gradient_scale)
    return assembled(pieces, np.array(residuals))


class _Descent:
    def __init__(self, lane: Lane, recipe: Recipe) -> None:
        self.lane, self.penalty, self.linear = lane, lane.penalty, lane.linear
        self.bounded = is_bounded(lane.penalty)
        self.columns, rows = _columns(lane.problem)
        # Iterations on a large problem are dear, so it stops as soon as it is certified.
        default = CERTIFIED / 2 if isinstance(lane.problem, SparseProblem) else TOLERANCE
        self.scale = min(
            lane.tolerance / TOLERANCE, lane.gradient_scale / lane.penalty.report.max()
        )
        self.tolerance = (recipe.tol or default) * self.scale
        self.max_passes = recipe.max_iter or MAX_PASSES
        self.order = (
            None if recipe.shuffle_seed is None else np.random.default_rng(recipe.shuffle_seed)
        )
        self.start = nearest_zero(lane.penalty)
        self.b, self.gradient = self.start.copy(), lane.linear.copy()
        self.pull, self.fitted = np.empty(len(self.b)), np.empty(rows + 1)
        self.everything = np.arange(len(self.b))

    def minimise(self, l1: float, l2: float, slack: float) -> float:
        """Solve at one point, to `slack` times the tolerance, and return the KKT residual."""
        self.l1, self.l2, self.passes = l1, l2, self.max_passes
        while True:
            working = np.flatnonzero(
                (self.b != 0) | (np.abs(self.gradient) > 0.9 * l1 * self.penalty.l1)
            )
            tolerance = self.tolerance * slack + EPSILON * np.abs(self.b).sum()
            self._settle(working, tolerance)
            residual = self._measure(self.everything)
            self.pull[working] = 0.0
            if np.abs(self.pull).max() <= tolerance or self.passes <= 0:
                return residual

    def _measure(self, terms: Indices) -> float:
        """Bring the gradient on `terms` up to date, and return the KKT residual."""
        product = np.empty(len(terms))
        correlate(self.columns, terms, self.fitted, product)
        self.gradient[terms] = self.linear[terms] - product
        return pulls(self.pull, self.gradient, self.b, self.penalty, self.l1, self.l2)

    def _refit(self, working: Indices) -> None:
        terms = working[self.b[working] != 0]
        combine(self.columns, terms, self.b[terms], self.fitted)

    def _settle(self, working: Indices, tolerance: float) -> None:
        """Minimise over the working set."""
        self._refit(working)
        smooth = self.l1 == 0 and not self.bounded
        entries, before, rounds = conjugate.entries(self.columns, working), self.passes, 0
        while self.passes > 0:
            changes, rounds = 0, rounds + 1
            for _ in range(0 if smooth else min(SWEEPS, self.passes)):
                order = working if self.order is None else self.order.permutation(working)
                strengths = (self.l1, self.l2)
                changes = sweep(
                    self.columns, self.linear, self.penalty, strengths, order, self.b, self.fitted
                )
                self.passes -= 1
            self._measure(working)
            worst = np.abs(self.pull[working]).max(initial=0.0)
            if worst <= tolerance + EPSILON * np.abs(self.b[working]).sum() or self.passes <= 0:
                return
            spent = (before - self.passes) * entries + rounds * ROUND_COST
            if (
                len(working) <= min(MAX_FACTORED, self.passes)
                and spent > len(working) ** 3 / 12 + 3 * ROUND_COST
            ):
                self.b[working] = finished(self.lane.at(self.l1, self.l2), working, self.b[working])
                self.passes -= len(working)
                self._refit(working)
                return
            # While signs still change, a precise answer for the present ones is wasted.
            self._accelerate(
                working, max(tolerance / 2, worst * (1e-2 if changes else 1e-5 * (not smooth)))
            )
            self._refit(working)

    def _accelerate(self, working: Indices, tolerance: float) -> None:
        """Conjugate gradients on the terms that are free to move, then back to the feasible."""
        b, penalty = self.b[working], self.penalty
        kinked = self.l1 * penalty.l1[working] > 0
        low, high = penalty.lower[working], penalty.upper[working]
        low = np.where(kinked & (b >= 0), np.maximum(low, 0.0), low)
        high = np.where(kinked & (b <= 0), np.minimum(high, 0.0), high)
        free = (low < b) & (b < high) & (self.columns.diagonal[working] > 0)
        terms, b, low, high = working[free], b[free], low[free], high[free]
        slope, ridge = self.pull[terms], self.l2 * penalty.l2[terms]
        # With no penalty, this choice makes the limit the solution of least penalised norm.
        precondition = (
            1 / (1 + ridge)
            if self.l1 or self.l2
            else (penalty.report / penalty.report.max())[terms] ** 2
        )
        limits = (tolerance, min(self.passes, 50 + 10 * len(terms)))
        step, used = conjugate.solve(
            self.columns, len(self.fitted) - 1, terms, (ridge, precondition), slope, limits
        )
        self.passes -= max(used, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            nearest = np.nanmin(np.where(step > 0, high - b, b - low) / np.abs(step), initial=1.0)
        for length in (1.0, 0.25, nearest):
            moved = np.clip(b + length * (1 + 4 * EPSILON) * step, low, high)
            if length <= nearest or self._change(terms, moved - b, slope, ridge) < 0:
                self.b[terms] = moved
                return

    def _change(self, terms: Indices, step: Floats, slope: Floats, ridge: Floats) -> float:
        """What a step that crosses no kink adds to the objective."""
        combine(self.columns, terms, step, self.fitted)
        rows, centre = self.fitted[:-1], self.fitted[-1]
        curvature = np.einsum("i,i", rows, rows) - centre**2 + np.sum(ridge * step * step)
        return float(curvature / 2 - np.sum(slope * step))


def _columns(problem: Problem) -> tuple[SparseColumns, int]:
    """Compressed columns whose Gram matrix is the problem's, and their length."""
    if isinstance(problem, SparseProblem):
        return problem.columns, problem.count
    if isinstance(problem, WideProblem):
        root = problem.design
    else:
        factor, order, rank, _ = lapack.dpstrf(problem.gram(np.arange(problem.terms)), tol=EPSILON)
        root = np.triu(factor[:rank])[:, np.argsort(order)]
    diagonal = np.einsum("ij,ij->j", root, root)
    return compressed(sp.csc_array(root), np.zeros(problem.terms), diagonal), len(root)
