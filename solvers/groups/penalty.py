"""The group lasso's penalty at one point of a path, and the Newton step under it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from solvers.arrays import EPSILON, Floats, Indices
from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.kernels.group_descent import face_hessian, face_of, minimise_quadratic
from solvers.kernels.groups import (
    Partition,
    group_violations,
    path_violations,
    penalty_change,
    shrink_all,
)
from solvers.newton.penalty import ImplicitHessian, PointPenalty

MAX_ITERATIONS = 50_000  # of the proximal gradient method


def has_groups(config: FitConfig) -> bool:
    """Groups shape the l1 part of a penalty, so a fit that has none takes no notice of them."""
    return config.groups is not None and config.method not in ("ols", "ridge")


def grouped(penalty: PointPenalty, config: FitConfig) -> "GroupPenalty":
    """The config's groups, on a penalty whose terms may follow an intercept for each output."""
    assert config.groups is not None
    _, labels, sizes = np.unique(config.groups, return_inverse=True, return_counts=True)
    shared = sizes[labels] * penalty.outputs > 1
    for bounds in (config.lower, config.upper):
        if bounds is not None and (bounded := shared & np.isfinite(bounds)).any():
            raise Unsolvable(
                "A term in a group cannot have a bound. Remove the bound, or the term's group.",
                int(bounded.argmax()),
            )
    lead = (len(penalty.weights.l1) // penalty.outputs - len(labels), 0)
    roots = np.tile(np.pad(np.sqrt(sizes[labels]), lead), penalty.outputs)
    weights = penalty.weights._replace(l1=penalty.weights.l1 * roots)
    return GroupPenalty(weights, penalty.outputs, labels=np.pad(labels + 1, lead))


@dataclass(frozen=True, eq=False)
class GroupPenalty(PointPenalty):
    """The l1 part is `Σ ‖weights.l1·b‖₂` over the groups, each of which spans the outputs."""

    labels: Indices = field(kw_only=True)  # each column's group

    @cached_property
    def partition(self) -> Partition:
        """A coefficient that is held or unpenalised stands alone."""
        labels = np.tile(self.labels, self.outputs)
        alone = ~self.movable | (self.weights.l1 == 0)
        labels = np.where(alone, -1 - np.arange(len(labels)), labels)
        members = labels.argsort(kind="stable")
        edges = np.flatnonzero(np.diff(labels[members])) + 1
        return Partition(members, np.concatenate([[0], edges, [len(labels)]]))

    def at(self, l1: float, l2: float) -> "GroupPenalty":
        moved = GroupPenalty(self.weights, self.outputs, float(l1), float(l2), labels=self.labels)
        vars(moved)["partition"] = self.partition  # It does not depend on the strengths.
        return moved

    def on(self, columns: Indices) -> "GroupPenalty":
        return replace(self, weights=super().on(columns).weights, labels=self.labels[columns])

    def change(self, b: Floats, step: Floats) -> float:
        return penalty_change(b, step, self.weights, self.partition, self.l1, self.l2)

    def violations(self, gradient: Floats, b: Floats) -> tuple[Floats, float]:
        out = np.empty(len(b))
        gradient, b = np.ascontiguousarray(gradient), np.ascontiguousarray(b)
        residual = group_violations(
            out, gradient, b, self.weights, self.partition, self.l1, self.l2
        )
        return out, residual if np.isfinite(gradient).all() else np.inf

    def kkt_residuals(self, gradients: Floats, b: Floats, strengths: Floats) -> Floats:
        return self.path_violations(gradients, b, strengths)[1]

    def path_violations(
        self, gradients: Floats, b: Floats, strengths: Floats
    ) -> tuple[Floats, Floats]:
        """Gives the violations and the KKT residual at each of several points."""
        out, b, strengths = (np.array(each, order="C") for each in (gradients, b, strengths))
        residuals = path_violations(out, b, self.weights, self.partition, strengths)
        return out, np.where(np.isfinite(gradients).all(axis=1), residuals, np.inf)

    def entry_strengths(self, gradient: Floats, b: Floats) -> Floats:
        members, starts = self.partition
        norms = np.sqrt(
            np.add.reduceat(super().entry_strengths(gradient, b)[members] ** 2, starts[:-1])
        )
        strengths = np.empty(len(b))
        strengths[members] = np.repeat(norms, np.diff(starts))
        return strengths

    def minima(
        self, hessian: Floats, linears: Floats, strengths: Floats, b: Floats, tolerance: float
    ) -> Floats:
        found, hessian = np.empty(linears.shape), np.ascontiguousarray(hessian)
        for linear, (l1, l2), out in zip(linears, strengths, found, strict=True):
            out[:] = b = b + self.at(l1, l2).descent(hessian, linear - hessian @ b, b, tolerance)
        return found

    def step(self, hessian: Floats | ImplicitHessian, gradient: Floats, b: Floats) -> Floats:
        if not self.l1:
            return super().step(hessian, gradient, b)
        worst = np.abs(self.violations(gradient, b)[0]).max()
        if isinstance(hessian, np.ndarray):
            return self.descent(self.regular(hessian), gradient, b, 1e-4 * worst)
        return self.descent_by_products(hessian.times, hessian.typical, gradient, b, 0.02 * worst)

    def descent(self, hessian: Floats, gradient: Floats, b: Floats, tolerance: float) -> Floats:
        """The step to the minimum of a quadratic plus the penalty, from where it has `gradient`."""
        found, strengths = b.copy(), (self.l1, self.l2, float(tolerance))
        minimise_quadratic(
            hessian,
            hessian.astype(np.float32),
            gradient.copy(),
            self.weights,
            self.partition,
            *strengths,
            found,
        )
        return found - b

    def descent_by_products(
        self,
        times: Callable[[Floats], Floats],
        curvature: float,
        gradient: Floats,
        b: Floats,
        tolerance: float,
    ) -> Floats:
        """Finds that step by FISTA with restarts, where the Hessian is too large to form."""
        here = ahead = (b, gradient)
        tolerance, run = max(tolerance, 16 * EPSILON * np.abs(gradient).max()), 0
        for _ in range(MAX_ITERATIONS):
            linear, diagonal = ahead[1] + curvature * ahead[0], curvature + self.ridge
            moved = shrink_all(linear, diagonal, self.weights, self.partition, self.l1)
            step = moved - ahead[0]
            image = times(step)
            if step @ image > curvature * (step @ step):
                curvature *= 1.5
                continue
            there = moved, ahead[1] - image
            if not np.abs(self.violations(there[1], moved)[0]).max() > tolerance:
                return moved - b
            run = run + 1 if step @ (moved - here[0]) > 0 else 0
            momentum = run / (run + 3)
            ahead = moved + momentum * (moved - here[0]), there[1] + momentum * (there[1] - here[1])
            here, curvature = there, 0.98 * curvature
        return here[0] - b

    def degrees_of_freedom(self, hessian: Floats | ImplicitHessian, b: Floats) -> float:
        """The trace of H·(H + the penalty's Hessian)⁻¹ over the groups that are not zero."""
        if not self.l1:
            return super().degrees_of_freedom(hessian, b)
        face = face_of(self.weights, self.partition, self.l1, self.l2, b)
        if not isinstance(hessian, np.ndarray):
            return self.uncorrelated_size(hessian.typical, b)
        hessian = np.array(hessian, np.float64, order="C")
        whole = face_hessian(hessian, face)
        np.einsum("ii->i", whole)[:] *= 1 + 1e-6  # A direction that changes no fit counts for 0.
        loss = hessian[np.ix_(face.free, face.free)]
        return float(np.trace(linalg.lu_solve(linalg.lu_factor(whole), loss))) if len(loss) else 0.0

    def uncorrelated_size(self, curvature: float, b: Floats) -> float:
        """The degrees of freedom, were the Hessian a multiple of the identity."""
        _, starts, bend, u = face_of(self.weights, self.partition, self.l1, self.l2, b)
        inverse = 1 / (curvature + bend)
        once, twice = (np.add.reduceat(u**2 * inverse**power, starts[:-1]) for power in (1, 2))
        return float(curvature * (inverse.sum() + (twice / (1 - once)).sum()))
