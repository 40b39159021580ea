"""Which terms outside a working set would enter, at a batch of neighbouring points of a path.

Their residuals lie close to a few directions. One single-precision product with those bounds every
term's gradient at every point. It only screens: a term that the bound cannot clear, rounding
error and all, is decided on its own column in double precision.
"""

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.screening import HUGE, RANK, Singles, scan
from solvers.quadratic.problem import WideProblem
from solvers.quadratic.subproblem import Subproblem

LOOK_AHEAD = 0.5  # how far past a batch, in batches, the trend of the gradients is followed


class Screening:
    """`urgency` ranks the terms by how soon they are likely to enter."""

    def __init__(self, subproblem: Subproblem) -> None:
        problem, penalty = subproblem.problem, subproblem.penalty
        assert isinstance(problem, WideProblem)
        self.problem, self.subproblem, self.tolerance = problem, subproblem, subproblem.tolerance
        ratio = problem.screen.scaling.norm * problem.scaling.affine[2, : problem.terms]
        self.heaviest = float(penalty.l1.max()) or 1.0
        self.limits = limits = np.empty((4, problem.terms), np.float32)
        limits[2], limits[3] = np.minimum(ratio, HUGE), penalty.l1 / self.heaviest
        limits[0], limits[1] = limits[2] * (penalty.upper > 0), limits[2] * (penalty.lower < 0)
        linear = (subproblem.linear / (np.abs(subproblem.linear).max() or 1.0)).astype(np.float32)
        violations = np.maximum(linear * (penalty.upper > 0), -linear * (penalty.lower < 0))
        self.urgency: Singles = violations / np.maximum(limits[3], 1e-9)

    def directions(self, residuals: Floats, l1: Floats, out: Singles) -> None:
        """Take a batch, and write the directions whose scores `check` needs."""
        self.residuals, self.l1, rows = residuals, l1, out.shape[1]
        weighted = residuals * self.problem.roots
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", weighted, weighted)), 1e-300)
        weighted /= lengths[:, None]
        self.points = points = np.zeros((len(l1), RANK + 2), np.float32)
        shares = np.linalg.eigh(weighted @ weighted.T)[1][:, -RANK:]
        basis = shares.T @ weighted
        weighted -= shares @ basis
        out[: len(basis), self.problem.members], points[:, : len(basis)] = basis, shares
        # A column's length is √rows. The second part is the classical bound on a dot product.
        rest = np.sqrt(np.einsum("ij,ij->i", weighted, weighted))
        points[:, RANK] = np.sqrt(rows) * (rest + (rows + 16) * 2.0**-23)
        with np.errstate(over="ignore"):
            points[:, -1] = np.minimum(l1 * self.heaviest / lengths, HUGE)
            self.allowed = float(np.min(self.tolerance / lengths, initial=HUGE))

    def check(self, scores: Singles, working: Indices) -> tuple[int, Indices]:
        """The number of leading points that no other term violates, and the terms that do."""
        if not len(self.l1):
            return 0, working[:0]
        scan(scores, self.points, self.limits, self.urgency)
        self.urgency[working] = -HUGE
        suspects = np.flatnonzero(self.urgency > self.allowed)
        columns, penalty = np.empty((len(suspects), self.problem.count)), self.subproblem.penalty
        self.problem.fetch(suspects, np.arange(len(suspects)), columns)
        gradients = self.residuals @ columns.T
        movable = np.where(gradients > 0, penalty.upper[suspects], penalty.lower[suspects]) != 0
        excess = np.abs(gradients) * movable - self.l1[:, None] * penalty.l1[suspects]
        violated = excess > self.tolerance
        failed = violated.any(axis=1)
        passed = int(failed.argmax()) if failed.any() else len(failed)

        ahead = self.points[[min(passed, len(failed) - 1), -1, -1]]
        first, last = self.points[0], self.points[-1]
        if first[-1] > 0:
            ahead[2] += LOOK_AHEAD * (last - first * (last[-1] / first[-1]))
        ahead[:, RANK] = 0.0
        scan(scores, ahead, self.limits, self.urgency)
        violators = suspects[violated.any(axis=0)]
        if len(violators):  # Ahead of all the others, and in their own order.
            worst = excess.max(axis=0)[violated.any(axis=0)]
            self.urgency[violators] = HUGE * (1 + worst / worst.max())
        return passed, violators
