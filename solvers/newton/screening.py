"""Which columns a working set needs, judged by their gradients at a batch of points."""

from collections.abc import Callable

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.screening import RANK
from solvers.newton.penalty import PointPenalty
from solvers.quadratic import screening
from solvers.quadratic.problem import WideProblem
from solvers.quadratic.subproblem import Subproblem, restricted

SPARE = 40  # columns
GROWTH = 0.8  # the most that a working set gains at once, as a share of the columns it keeps
NEAR = 0.7  # of its l1 penalty: a gradient that may well reach it within a batch


def _most_urgent(urgency: np.ndarray, count: int) -> Indices:
    """Gives the columns of the most urgent terms. Column 0 is the intercept's."""
    count = min(count, len(urgency))
    if not count:
        return np.empty(0, np.intp)
    return 1 + np.argpartition(urgency, len(urgency) - count)[len(urgency) - count :]


class ExactScreening:
    """Takes every column's gradient at every point, by `products` with the residuals."""

    def __init__(
        self,
        products: Callable[[Floats], Floats],
        penalty: PointPenalty,
        gradient: Floats,
        tolerance: float,
    ) -> None:
        self.products, self.tolerance = products, tolerance
        weights = (each.reshape(penalty.outputs, -1)[:, 1:] for each in penalty.weights)
        self.l1, _, lower, upper, self.scale = weights
        self.rises, self.falls = upper > 0, lower < 0
        # Each term's gradient over its penalty, as it is foreseen for the next batch.
        self.urgency = self._ratios(gradient.reshape(penalty.outputs, -1)[:, 1:], 1.0)
        self.urgency /= 0.3 * self.urgency.max() or 1.0
        self.violators = np.empty(0, np.intp)

    def choose(self, kept: Indices) -> Indices:
        self.urgency[kept[1:] - 1] = -np.inf
        more = min(int(np.count_nonzero(self.urgency > NEAR)), SPARE + int(GROWTH * len(kept)))
        chosen = np.union1d(kept, _most_urgent(self.urgency, more))
        return np.union1d(chosen, self.violators[: len(chosen)])

    def check(self, residuals: Floats, l1: Floats, columns: Indices) -> int:
        gradients = self.products(residuals.reshape(-1, residuals.shape[2]))
        gradients = gradients.reshape(*residuals.shape[:2], -1)
        excess = (self._pressure(gradients) - l1[:, None, None] * self.l1) * self.scale
        excess = excess.max(axis=1)
        excess[:, columns[1:] - 1] = 0.0
        failed = excess.max(axis=1) > self.tolerance
        passed = int(failed.argmax()) if failed.any() else len(failed)
        worst = excess.max(axis=0)
        violators = np.flatnonzero(worst > self.tolerance)
        self.violators = 1 + violators[np.argsort(-worst[violators])]
        # The next batch ends about as far beyond this one as its good points reached.
        onward = (l1[-1] / l1[0]) ** (passed / max(len(l1) - 1, 1)) if l1[-1] > 0 else 1.0
        trend = (1 - onward) * l1[-1] / (l1[0] - l1[-1]) if l1[0] > l1[-1] else 0.0
        ahead = gradients[-1] + trend * (gradients[-1] - gradients[0])
        self.urgency = self._ratios(ahead, l1[-1] * onward)
        return passed

    def _pressure(self, gradients: Floats) -> Floats:
        """The size of each gradient, where the bounds let its term leave zero that way."""
        return np.maximum(gradients * self.rises, -gradients * self.falls)

    def _ratios(self, gradient: Floats, l1: float) -> Floats:
        return (self._pressure(gradient) / np.maximum(l1 * self.l1, 1e-300)).max(axis=0)


class BoundedScreening:
    """Screens one output on wide data, by the single-precision bounds of least squares."""

    def __init__(self, problem: WideProblem, penalty: PointPenalty, tolerance: float) -> None:
        weights = restricted(penalty.weights, np.arange(1, 1 + problem.terms))
        self.problem = problem
        self.bounds = screening.Screening(Subproblem(problem, 0, weights, np.empty((0, 2))))
        self.bounds.tolerance = tolerance / weights.certificate_scale.max()

    def choose(self, kept: Indices) -> Indices:
        self.bounds.urgency[kept[1:] - 1] = -np.inf
        more = 2 * SPARE + min(len(kept), self.problem.count)
        return np.union1d(kept, _most_urgent(self.bounds.urgency, more))

    def check(self, residuals: Floats, l1: Floats, columns: Indices) -> int:
        singles = self.problem.screen.singles
        directions = np.zeros((RANK, len(singles)), np.float32)
        self.bounds.directions(residuals[:, 0] / self.problem.roots, l1, directions)
        return self.bounds.check(directions @ singles, columns[1:] - 1)[0]
