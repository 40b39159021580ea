"""The penalty at one point of a path, and the Newton step under it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import EPSILON, Floats, Indices, Mask
from solvers.kernels.jit import frozen
from solvers.kernels.quadratic import Penalty, kkt_violations, path_kkt_residuals
from solvers.quadratic.active_set import solve_quadratics
from solvers.quadratic.subproblem import restricted


class ImplicitHessian(Protocol):
    """A Hessian that is too large to form, and so finds its own steps."""

    typical: float  # entry of its diagonal

    def times(self, direction: Floats) -> Floats: ...

    def step(self, penalty: "PointPenalty", gradient: Floats, b: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class PointPenalty:
    """`weights` has an entry for every coefficient, and makes KKT residuals relative."""

    weights: Penalty
    outputs: int
    l1: float = 0.0
    l2: float = 0.0

    @cached_property
    def ridge(self) -> Floats:
        return self.l2 * self.weights.l2

    @cached_property
    def movable(self) -> Mask:
        return self.weights.lower < self.weights.upper

    @cached_property
    def smooth(self) -> Mask:
        """The coefficients that meet neither a kink nor a bound."""
        weights = self.weights
        return (self.l1 * weights.l1 == 0) & np.isinf(weights.lower) & np.isinf(weights.upper)

    def at(self, l1: float, l2: float) -> "PointPenalty":
        return PointPenalty(self.weights, self.outputs, float(l1), float(l2))

    def holding(self, held: Mask, b: Floats) -> Self:
        """Gives the penalty with some coefficients fixed where `b` has them."""
        weights = self.weights
        lower, upper = np.where(held, b, weights.lower), np.where(held, b, weights.upper)
        return self.changed(lower=lower, upper=upper)

    def changed(self, **fields: Floats) -> Self:
        """Gives the penalty with other values for some fields of `weights`."""
        return replace(self, weights=self.weights._replace(**fields))

    def places(self, columns: Indices) -> Indices:
        """Gives the positions of some columns' coefficients, output by output."""
        width = len(self.weights.l1) // self.outputs
        return (columns + width * np.arange(self.outputs)[:, None]).ravel()

    def on(self, columns: Indices) -> "PointPenalty":
        weights = restricted(self.weights, self.places(columns))
        return PointPenalty(weights, self.outputs, self.l1, self.l2)

    def change(self, b: Floats, step: Floats) -> float:
        """What a step adds to the penalty."""
        kinked = self.l1 * (self.weights.l1 @ (np.abs(b + step) - np.abs(b)))
        return float(kinked + self.ridge @ (step * (b + step / 2)))

    def holds_back(self, step: Floats) -> bool:
        """Whether the penalty grows without bound along a direction, so the optimum is finite."""
        penalised = (self.l1 * self.weights.l1 + self.ridge) > 0
        return bool(np.abs(step[penalised]).max(initial=0.0) > 1e-3 * np.abs(step).max())

    def violations(self, gradient: Floats, b: Floats) -> tuple[Floats, float]:
        """Each coefficient's signed KKT violation, and the relative residual."""
        out = np.empty(len(b))
        residual = kkt_violations(out, gradient, b, self.weights, self.l1, self.l2)
        return out, residual if np.isfinite(gradient).all() else np.inf

    def kkt_residuals(self, gradients: Floats, b: Floats, strengths: Floats) -> Floats:
        """The relative residual at each of several points."""
        room, found = np.empty(b.shape[1]), np.empty(len(b))
        path_kkt_residuals(found, frozen(gradients), frozen(b), self.weights, strengths, room)
        return np.where(np.isfinite(gradients).all(axis=1), found, np.inf)

    def entry_strengths(self, gradient: Floats, b: Floats) -> Floats:
        """The l1 strength below which each penalised coefficient would move from `b`."""
        bare, l1 = PointPenalty(self.weights, self.outputs), self.weights.l1
        pressure = np.abs(bare.violations(gradient, b)[0])
        return np.divide(pressure, l1, np.zeros(len(b)), where=l1 > 0)

    def minima(
        self, hessian: Floats, linears: Floats, strengths: Floats, b: Floats, tolerance: float
    ) -> Floats:
        """The penalised quadratic's minimum for each row of `linears` and `strengths`."""
        return solve_quadratics(hessian, linears, self.weights, strengths, b, tolerance)

    def regular(self, hessian: Floats) -> Floats:
        """A copy in double precision that has no null direction for a step to run along.

        Adding one amount to a column's coefficient in every class changes no probability, so
        where no ridge resists that, some curvature is added.
        """
        hessian = np.array(hessian, np.float64)
        if self.outputs > 1:
            places = self._shiftable(self.ridge == 0)
            hessian[places[:, None], places] += hessian[places, places].mean(axis=0) / self.outputs
        diagonal = np.einsum("ii->i", hessian)
        diagonal += EPSILON * diagonal.max() + 1e-300
        return hessian

    def centred(self, b: Floats) -> Floats:
        """Rows of coefficients, with those that can be shifted summing to zero over the classes."""
        if self.outputs > 1:
            places, b = self._shiftable(self.smooth), b.copy()
            b[..., places] -= b[..., places].mean(axis=-2, keepdims=True)
        return b

    def _shiftable(self, among: Mask) -> Indices:
        """(outputs, columns): the places of columns that no kink or bound keeps from shifting."""
        free = ((self.smooth & among) | ~self.movable).reshape(self.outputs, -1).all(axis=0)
        return self.places(np.flatnonzero(free)).reshape(self.outputs, -1)

    def step(self, hessian: Floats | ImplicitHessian, gradient: Floats, b: Floats) -> Floats:
        """Gives the step from `b` to the minimum of the loss's quadratic model plus the penalty."""
        if not isinstance(hessian, np.ndarray):
            return hessian.step(self, gradient, b)
        hessian = self.regular(hessian)
        if not (self.smooth | ~self.movable).all():
            unit = hessian.diagonal().max()  # The quadratic solvers expect a diagonal near 1.
            hessian /= unit
            linear, strengths = gradient / unit + hessian @ b, np.array([[self.l1, self.l2]]) / unit
            tolerance = 1e-4 * np.abs(self.violations(gradient, b)[0]).max() / unit
            return (
                solve_quadratics(hessian, linear[None], self.weights, strengths, b, tolerance)[0]
                - b
            )
        free, step = np.flatnonzero(self.movable), np.zeros(len(b))
        if len(free):
            factor, order, scale = self._factor(hessian, free)
            slope = (gradient - self.ridge * b)[order] * scale
            step[order] = lapack.dpotrs(factor, slope)[0] * scale
        return step

    def degrees_of_freedom(self, hessian: Floats | ImplicitHessian, b: Floats) -> float:
        """The trace of H·(H + ridge)⁻¹ over the coefficients at neither a bound nor a kink."""
        weights = self.weights
        inside = (weights.lower < b) & (b < weights.upper)
        free = np.flatnonzero(inside & ((b != 0) | self.smooth))
        if not isinstance(hessian, np.ndarray):  # as if the terms were uncorrelated
            return float(np.sum(hessian.typical / (hessian.typical + self.ridge[free])))
        if not len(free):
            return 0.0
        factor, order, scale = self._factor(np.array(hessian, np.float64), free, 1e-7)
        inverse = lapack.dpotri(factor)[0].diagonal() * scale**2
        return max(float(len(order) - inverse @ self.ridge[order]), 0.0)

    def _factor(
        self, hessian: Floats, free: Indices, negligible: float = 1e-15
    ) -> tuple[Floats, Indices, Floats]:
        """The Cholesky factor of the equilibrated Hessian and ridge, without dependent terms."""
        matrix = hessian if len(free) == len(hessian) else hessian[np.ix_(free, free)]
        scale = 1 / np.sqrt(matrix.diagonal() + self.ridge[free] + 1e-300)
        matrix = matrix * scale * scale[:, None]
        np.fill_diagonal(matrix, 1.0)
        factor, order, rank, _ = lapack.dpstrf(matrix.T, tol=negligible, overwrite_a=True)
        order = order[:rank] - 1
        return factor[:rank, :rank], free[order], scale[order]
