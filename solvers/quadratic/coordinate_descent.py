"""Coordinate descent on working sets, for problems too large to factor and for those who ask.

Sweeps find which terms are active and their signs. Conjugate gradients then finish the smooth
problem on those terms, where sweeps alone would crawl. Where even they have cost as much as a
Cholesky factor would, the active-set method finishes the point.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from solvers.arrays import EPSILON, Floats, Indices
from solvers.config import FitConfig
from solvers.kernels.descent import SparseColumns, combine, correlate, sweep
from solvers.kernels.quadratic import kkt_violations
from solvers.linalg import conjugate_gradients
from solvers.quadratic import lanczos
from solvers.quadratic.active_set import finished, with_warm_starts
from solvers.quadratic.problem import Problem, SparseProblem, WideProblem, compressed
from solvers.quadratic.subproblem import (
    CERTIFIED,
    TOLERANCE,
    Solution,
    Subproblem,
    assembled,
    is_bounded,
    nearest_zero,
)

MAX_PASSES = 200_000  # over the working set, at one point
MAX_FACTORED = 4000  # terms
ROUND_COST = 100_000  # the driver's own time for a round, in multiplications
SWEEPS = 2  # between two runs of conjugate gradients


def solve(subproblem: Subproblem, config: FitConfig) -> Solution:
    strengths, wanted = with_warm_starts(subproblem, config.max_iter is None)
    descent = _Descent(subproblem, config)
    pieces, residuals, earlier = [], [], descent.b.copy()
    starts = None
    if config.max_iter is None and lanczos.applies(subproblem):
        starts = lanczos.ridge_path(subproblem, descent.tolerance)
    for point, (l1, l2) in enumerate(strengths):
        if starts is not None:
            descent.b[:] = starts[point]
        latest = descent.b.copy()
        span = strengths[point - 1, 0] - strengths[point - 2, 0] if point > 1 else 0
        if span < 0:  # The path is piecewise linear in l1, so its trend is a close first guess.
            guess = latest + (l1 - strengths[point - 1, 0]) / span * (latest - earlier)
            guess = np.clip(guess, subproblem.penalty.lower, subproblem.penalty.upper)
            descent.b[:] = np.where(guess * latest > 0, guess, descent.start)
        earlier = latest
        # A point that was not asked for is only a start for the next.
        residual = descent.minimise(l1, l2, descent.tolerance if point in wanted else descent.rough)
        if point in wanted:
            terms = np.flatnonzero(descent.b)
            pieces.append((terms, descent.b[None, terms]))
            residuals.append(residual / subproblem.gradient_scale)
    return assembled(pieces, np.array(residuals))


class _Descent:
    def __init__(self, subproblem: Subproblem, config: FitConfig) -> None:
        self.subproblem, self.penalty, self.linear = (
            subproblem,
            subproblem.penalty,
            subproblem.linear,
        )
        self.bounded = is_bounded(subproblem.penalty)
        self.columns, rows = _columns(subproblem.problem)
        # Iterations on a large problem are dear, so it stops as soon as it is certified.
        default = CERTIFIED / 2 if isinstance(subproblem.problem, SparseProblem) else TOLERANCE
        self.scale = min(
            subproblem.tolerance / TOLERANCE,
            subproblem.gradient_scale / subproblem.penalty.certificate_scale.max(),
        )
        self.tolerance = (config.tol or default) * self.scale
        self.rough = max(self.tolerance, 1e5 * default * self.scale)
        self.max_passes = config.max_iter or MAX_PASSES
        self.order = (
            None if config.shuffle_seed is None else np.random.default_rng(config.shuffle_seed)
        )
        self.start = nearest_zero(subproblem.penalty)
        self.b, self.gradient = self.start.copy(), subproblem.linear.copy()
        self.violations, self.fitted = np.empty(len(self.b)), np.empty(rows + 1)
        self.everything = np.arange(len(self.b))

    def minimise(self, l1: float, l2: float, target: float) -> float:
        """Solves at one point until the KKT residual is within `target`, and returns it."""
        self.l1, self.l2, self.passes = l1, l2, self.max_passes
        while True:
            working = np.flatnonzero(
                (self.b != 0) | (np.abs(self.gradient) > 0.9 * l1 * self.penalty.l1)
            )
            tolerance = target + EPSILON * np.abs(self.b).sum()
            self._settle(working, tolerance)
            residual = self._measure(self.everything)
            self.violations[working] = 0.0
            if np.abs(self.violations).max() <= tolerance or self.passes <= 0:
                return residual

    def _measure(self, terms: Indices) -> float:
        """Bring the gradient on `terms` up to date, and return the KKT residual."""
        product = np.empty(len(terms))
        correlate(self.columns, terms, self.fitted, product)
        self.gradient[terms] = self.linear[terms] - product
        return kkt_violations(
            self.violations, self.gradient, self.b, self.penalty, self.l1, self.l2
        )

    def _refit(self, working: Indices) -> None:
        terms = working[self.b[working] != 0]
        combine(self.columns, terms, self.b[terms], self.fitted)

    def _settle(self, working: Indices, tolerance: float) -> None:
        """Minimise over the working set."""
        self._refit(working)
        smooth = self.l1 == 0 and not self.bounded
        entries, before, rounds = conjugate_gradients.entries(self.columns, working), self.passes, 0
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
            worst = np.abs(self.violations[working]).max(initial=0.0)
            if worst <= tolerance + EPSILON * np.abs(self.b[working]).sum() or self.passes <= 0:
                return
            spent = (before - self.passes) * entries + rounds * ROUND_COST
            if (
                len(working) <= min(MAX_FACTORED, self.passes)
                and spent > len(working) ** 3 / 12 + 3 * ROUND_COST
            ):
                self.b[working] = finished(
                    self.subproblem.at(self.l1, self.l2), working, self.b[working]
                )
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
        slope, ridge = self.violations[terms], self.l2 * penalty.l2[terms]
        # With no penalty, this choice makes the limit the solution of least penalised norm.
        precondition = (
            1 / (1 + ridge)
            if self.l1 or self.l2
            else (penalty.certificate_scale / penalty.certificate_scale.max())[terms] ** 2
        )
        limits = (tolerance, min(self.passes, 50 + 10 * len(terms)))
        step, used = conjugate_gradients.solve(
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
