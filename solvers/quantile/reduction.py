"""A quantile regression of any size, from small ones on the rows and columns that decide it.

Rows that lie well above the fit count as their one mean row, as do those well below it (Portnoy
and Koenker, 1997) and those that tie with it. That can only lower the loss. So if each row then
proves to lie where it was put, the small problem's optimum is that of all the rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.errors import Unsolvable
from solvers.groups.penalty import GroupPenalty
from solvers.newton.penalty import PointPenalty
from solvers.quadratic.problem import Problem
from solvers.quantile import multipliers, simplex
from solvers.quantile.design import ABOVE, BELOW, NEAR, TIED, Design

FEW_COLUMNS, FEW_ROWS = 64, 600  # so few that leaving some out would save nothing
MAX_COLUMNS, MAX_CELLS = 2500, 2**26  # of a small problem
SMOOTHED_STEPS = 20


@dataclass(frozen=True)
class Optimum:
    b: Floats
    gradient: Floats  # the negative subgradient of the loss that certifies `b`
    exact_rows: int  # how many rows are fitted exactly


class Reduction:
    def __init__(self, problem: Problem, quantile: float) -> None:
        self.problem, self.quantile = problem, quantile
        self.design = Design(problem.rows(), problem.scaling)

    def minimise(self, penalty: PointPenalty, b: Floats, gradient: Floats | None = None) -> Optimum:
        """From `b`, where the loss has about the given `gradient`."""
        kinked = penalty.l1 * penalty.weights.l1 > 0
        chosen = (b != 0) | (penalty.movable & (~kinked | (len(b) <= FEW_COLUMNS)))
        chosen[0] = True
        while True:
            if gradient is not None:
                chosen[_worst(penalty, gradient, b, chosen)] = True
            if isinstance(penalty, GroupPenalty):
                chosen = np.isin(penalty.labels, penalty.labels[chosen])
            found = self._on_columns(penalty, b, np.flatnonzero(chosen))
            b, gradient = found.b, found.gradient
            if not len(_worst(penalty, gradient, b, chosen)):
                return found

    def _on_columns(self, penalty: PointPenalty, b: Floats, columns: Indices) -> Optimum:
        design, narrow = self.design, penalty.on(columns)
        count = len(design.y)
        near = max(FEW_ROWS, 15 * len(columns), math.isqrt(count * len(columns)))
        while True:
            places: Indices = np.full(count, NEAR, np.int8)
            if count > 3 * near:
                b, before = self._approach(penalty, b, columns, near)
                places = self._places(b, before, near)
            found = b
            while True:
                found, duals = self._on_rows(narrow, found, columns, places)
                residuals = design.residuals(found)
                sides = self._sides(found, residuals)
                fits = (sides == places) | (sides == TIED) | (places == NEAR)
                if fits.all():
                    return self._certified(found, duals, sides)
                if count - np.count_nonzero(fits) > near:
                    break
                places[~fits] = NEAR
            b, near = self._line_search(penalty, b, before, found, residuals)[0], 2 * near

    def _on_rows(
        self, penalty: PointPenalty, b: Floats, columns: Indices, places: Indices
    ) -> tuple[Floats, Floats]:
        """The optimum with each place but `NEAR` as one row, and every row's dual."""
        design, near = self.design, np.flatnonzero(places == NEAR)
        plain = int(np.count_nonzero(penalty.smooth & (penalty.ridge > 0)))
        width = len(columns) - plain + min(plain, len(near))
        if width > MAX_COLUMNS or len(near) * len(columns) > MAX_CELLS:
            raise Unsolvable(
                f"An exact quantile fit holds at most {MAX_COLUMNS:,} terms and {MAX_CELLS:,} "
                f"values at once, and this one needs {len(columns) - 1:,} terms of {len(near):,} "
                "rows. Use fewer terms, a lasso with a larger alpha, or the `huber` family."
            )
        z, sums = design.gathered(columns, places)
        totals = np.bincount(places, design.weight, NEAR)[:NEAR]
        far = np.flatnonzero(totals)
        means = np.bincount(places, design.weight * design.y, NEAR)[far] / totals[far]
        loss = simplex.CheckLoss(
            np.vstack([z, sums[far] / totals[far, None]]),
            np.append(design.y[near], means),
            np.append(design.weight[near], totals[far]),
            self.quantile,
            design.scale,
        )
        b, by_place = b.copy(), np.zeros(NEAR + 1)
        if isinstance(penalty, GroupPenalty) and penalty.l1:
            b[columns], found = multipliers.solve(loss, penalty, b[columns])
        else:
            b[columns], found = simplex.solve(loss, penalty, b[columns])
        by_place[far] = found[len(near) :]
        duals = by_place[places]
        duals[near] = found[: len(near)]
        return b, duals

    def _certified(self, b: Floats, duals: Floats, sides: Indices) -> Optimum:
        """Only a row that is fitted exactly has a choice of dual, whatever the solver said."""
        duals[sides == ABOVE], duals[sides == BELOW] = self.quantile, self.quantile - 1
        np.clip(duals, self.quantile - 1, self.quantile, out=duals)
        return Optimum(b, self.design.gradient(duals), int(np.count_nonzero(sides == TIED)))

    def _sides(self, b: Floats, residuals: Floats) -> Indices:
        design = self.design
        noise = design.lengths * (np.linalg.norm(b) + design.scale) + np.abs(design.y)
        noise *= 4 * simplex.NOISE
        return (residuals >= -noise).astype(np.int8) + (residuals > noise)

    def _places(self, b: Floats, residuals: Floats, near: int) -> Indices:
        """A long row, as of a rare level, moves far as the fit moves, and so counts as near."""
        places, distances = self._sides(b, residuals), np.abs(residuals) / self.design.lengths
        tied = np.flatnonzero(places == TIED)
        distances[tied] = np.inf
        places[np.argpartition(distances, near)[:near]] = NEAR
        places[tied[:: len(tied) // near + 1]] = NEAR
        return places

    def _approach(
        self, penalty: PointPenalty, b: Floats, columns: Indices, near: int
    ) -> tuple[Floats, Floats]:
        """Newton steps on the loss smoothed over the `near` rows; returns `b` and its residuals."""
        design, residuals = self.design, self.design.residuals(b)
        gram, narrow = np.eye(len(columns)), penalty.on(columns)
        gram[1:, 1:] = self.problem.gram(columns[1:] - 1)
        for _ in range(SMOOTHED_STEPS):
            sizes = np.abs(residuals)
            rank = min(int(np.count_nonzero(sizes <= 1e-9 * design.scale)) + near, len(sizes) - 1)
            width = np.partition(sizes, rank)[rank] or design.scale
            duals = np.clip(residuals / (2 * width), -0.5, 0.5) + (self.quantile - 0.5)
            density = design.weight @ (sizes <= width) / (2 * width)
            step = narrow.step(density * gram, design.gradient(duals)[columns], b[columns])
            if step @ gram @ step <= (0.1 * width) ** 2:
                break
            start, moved = b, b.copy()
            moved[columns] += step
            b, residuals = self._line_search(penalty, b, residuals, moved, design.residuals(moved))
            if b is start:
                break
        return b, residuals

    def _line_search(
        self, penalty: PointPenalty, b: Floats, before: Floats, end: Floats, after: Floats
    ) -> tuple[Floats, Floats]:
        """The first of some halving steps towards `end` that lowers the objective, if one does."""
        weight, kinks = self.design.weight, np.minimum(before, 0.0)
        for length in 0.5 ** np.arange(10):
            change = length * (after - before)
            rise = weight @ (self.quantile * change - (np.minimum(before + change, 0.0) - kinks))
            if rise + penalty.change(b, length * (end - b)) < 0:
                return b + length * (end - b), before + change
        return b, before


def _worst(penalty: PointPenalty, gradient: Floats, b: Floats, chosen: np.ndarray) -> Indices:
    """The columns outside `chosen` that most want to enter."""
    excess = np.abs(penalty.violations(gradient, b)[0]) * ~chosen
    violators = np.flatnonzero(excess > simplex.SOLVED)
    return violators[np.argsort(-excess[violators])[: 30 + np.count_nonzero(chosen) // 2]]
