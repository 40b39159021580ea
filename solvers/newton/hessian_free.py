"""Newton steps by conjugate gradients, for more coefficients than a Cholesky factor can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from solvers.arrays import Floats, Indices
from solvers.newton.damped import Evaluation, Request
from solvers.newton.penalty import PointPenalty
from solvers.newton.row_loss import RowLoss

FORCING = 0.02  # the share of its residual that a step's solve may leave
MAX_ITERATIONS, MAX_ROUNDS = 500, 6


@dataclass(frozen=True, eq=False)
class ImplicitColumns:
    """The loss on the columns `[1, x/roots − means]`, where x may be sparse."""

    loss: RowLoss
    x: Any  # (rows, terms), in compressed columns if it is sparse
    roots: Floats
    means: Floats

    def linear_predictor(self, b: Floats) -> Floats:
        b = b.reshape(-1, 1 + len(self.means))
        constant = b[:, 0] - b[:, 1:] @ self.means
        return (self.x @ b[:, 1:].T).T / self.roots + constant[:, None]

    def products(self, slopes: Floats) -> Floats:
        """Each column's product with each row of `slopes`."""
        totals = slopes.sum(axis=1)
        terms = (self.x.T @ (slopes / self.roots).T).T - np.outer(totals, self.means)
        return np.column_stack([totals, terms])

    def on(self, terms: Indices) -> "ImplicitColumns":
        if len(terms) == len(self.means):
            return self
        return ImplicitColumns(self.loss, self.x[:, terms], self.roots, self.means[terms])

    def evaluate(self, request: Request) -> Evaluation:
        eta = self.linear_predictor(request.b)
        slopes, curvature = self.loss.derivatives(eta)
        hessian = _Hessian(self, eta, slopes, curvature)
        return Evaluation(self.loss.value(eta), -self.products(slopes).ravel(), hessian)


class _Hessian:
    """Takes orthant-wise steps: each coefficient keeps to its side of zero, or stops there."""

    def __init__(
        self, design: ImplicitColumns, eta: Floats, slopes: Floats, curvature: Floats
    ) -> None:
        self.design, self.eta, self.slopes, self.curvature = design, eta, slopes, curvature
        self.typical = design.loss.mean_curvature(curvature)

    def step(self, penalty: PointPenalty, gradient: Floats, b: Floats) -> Floats:
        weights, violations = penalty.weights, penalty.violations(gradient, b)[0]
        side = np.sign(np.where(b != 0, b, violations)) * (penalty.l1 * weights.l1 > 0)
        low = np.where(side > 0, np.maximum(weights.lower, 0.0), weights.lower)
        high = np.where(side < 0, np.minimum(weights.upper, 0.0), weights.upper)
        inside = (low < b) & (b < high) & ((b != 0) | penalty.smooth)
        free = inside | ((violations != 0) & (side == 0))
        # Correlated terms violate together though few belong, so the worst enter, a few at a time.
        waiting = np.flatnonzero(~free & (violations != 0))
        worst = np.argsort(-np.abs(violations[waiting]))[: 10 + np.count_nonzero(free) // 5]
        waiting = waiting[worst]
        free[waiting[np.abs(violations[waiting]) >= 0.1 * np.abs(violations).max()]] = True
        used = free.reshape(penalty.outputs, -1).any(axis=0)
        used[0] = True
        columns = np.flatnonzero(used)
        places, design = penalty.places(columns), self.design.on(columns[1:] - 1)
        free, slope = free[places], (violations * free)[places]
        # Damping that fades with the residual keeps a singular system in hand.
        ridge = penalty.ridge[places] + 0.01 * np.abs(slope).max() / (np.abs(b).max() + 1)
        room = (low - b)[places], (high - b)[places]

        def times(direction: Floats) -> Floats:
            image = design.products(self._curved(design.linear_predictor(direction))).ravel()
            return (image + ridge * direction) * free

        shape, scale = (len(places),) * 2, 1 / (self.typical + ridge)
        system = LinearOperator(shape, times, dtype=float)
        jacobi = LinearOperator(shape, lambda left: left * scale, dtype=float)
        found = np.zeros(len(places))
        for _ in range(MAX_ROUNDS):  # Each stops some coefficients, and solves again for the rest.
            direction = cg(system, slope, rtol=FORCING, maxiter=MAX_ITERATIONS, M=jacobi)[0]
            for length in 0.25 ** np.arange(8):
                move = np.clip(found + length * direction, *room) - found
                if slope @ move > 0.5 * move @ (image := times(move)):
                    break
            else:
                move = image = np.zeros(len(places))
            stopped = np.where(direction > 0, room[1] - found, found - room[0])
            stopped = free & (stopped <= length * np.abs(direction))
            found += move
            free &= ~stopped
            slope = (slope - image) * free
            if not stopped.any():
                break
        step = np.zeros(len(b))
        step[places] = found
        return step

    def times(self, direction: Floats) -> Floats:
        return self.design.products(self._curved(self.design.linear_predictor(direction))).ravel()

    def _curved(self, change: Floats) -> Floats:
        """The Hessian in η times a change of η; by a difference if it is not diagonal."""
        loss = self.design.loss
        if loss.family.loop is None:
            return self.curvature * change
        length = 1e-7 / (np.abs(change).max() or 1.0)
        return (loss.derivatives(self.eta + length * change)[0] - self.slopes) / length
