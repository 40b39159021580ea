"""A family's loss on rows that are in memory."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats
from solvers.data.rows import Block
from solvers.families import Family
from solvers.kernels.families import evaluate, loop_of
from solvers.newton.damped import Evaluation, Request

_WORTH_SINGLES = 1e8  # multiplications


def response_of(block: Block, total_weight: float) -> tuple[Floats, Floats]:
    """The rows as a family's loop takes them, with weights relative to a total; and the offset."""
    count = len(block.y)
    response = np.empty((1 + block.y.shape[1] + (block.event is not None), count))
    response[0] = (1.0 if block.weight is None else block.weight) / total_weight
    response[1 : 1 + block.y.shape[1]] = block.y.T
    if block.event is not None:
        response[-1] = block.event
    return response, np.zeros(count) if block.offset is None else np.array(block.offset, float)


@dataclass(frozen=True, eq=False)
class RowLoss:
    """Arrays have the shape (outputs, rows), and `eta` is without the offset."""

    family: Family
    response: Floats
    offset: Floats

    def value(self, eta: Floats) -> float:
        return float(self._run(eta, True)[0][0].sum())

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        """The gradient in η, and the curvature as the family's `hessian` takes it."""
        return self._run(eta, False)

    def mean_curvature(self, curvature: Floats) -> float:
        """The mean diagonal entry of the Hessian in η, from what `derivatives` gave."""
        if len(curvature) > 1:  # These are probabilities.
            curvature = self.response[0] * curvature * (1 - curvature)
        return float(curvature.sum()) / len(curvature)

    def _run(self, eta: Floats, losses: bool) -> tuple[Floats, Floats]:
        eta = np.add(eta, self.offset, order="C")
        out, curvature = np.empty(eta.shape), np.empty(eta.shape)
        shape = (eta.shape[1], len(eta), len(self.response))
        evaluate(loop_of(self.family), shape, losses, self.response, eta, out, curvature)
        return out, curvature


@dataclass(frozen=True, eq=False)
class DenseColumns:
    """The loss as a function of the coefficients of a few columns."""

    loss: RowLoss
    columns: Floats  # (columns, rows)

    def evaluate(self, request: Request) -> Evaluation:
        eta = request.b.reshape(-1, len(self.columns)) @ self.columns
        slopes, curvature = self.loss.derivatives(eta)
        loss, hessian = self.loss, None
        if request.hessian:
            hessian = loss.family.hessian(self, loss.response, eta + loss.offset, curvature)
        return Evaluation(self.loss.value(eta), -(slopes @ self.columns.T).ravel(), hessian)

    def rough_hessian(self, b: Floats) -> Floats:
        """The Hessian for steering steps, in single precision if it is large."""
        columns, design = self.columns, self
        eta = (b.reshape(-1, len(columns)).astype(columns.dtype) @ columns).astype(float)
        if len(b) ** 2 * eta.shape[1] > _WORTH_SINGLES:
            design = DenseColumns(self.loss, columns.astype(np.float32, copy=False))
        loss, curvature = self.loss, self.loss.derivatives(eta)[1]
        return loss.family.rough_hessian(design, loss.response, eta + loss.offset, curvature)

    def gram(self, weights: Floats) -> Floats:
        return weighted_gram(self.columns.T, weights, self.columns.dtype)


def weighted_gram(z: np.ndarray, weights: Floats, dtype: np.dtype | type) -> Floats:
    """`zᵀ·diag(weights)·z` in double precision, from a product in `dtype`."""
    unit = float(weights.max()) or 1.0
    # A tiny weight would make denormal products in single precision, which are very slow.
    floor = 1e-20 if dtype == np.float32 else 0.0
    roots = np.sqrt(np.maximum(weights / unit, floor)).astype(dtype)
    weighted = np.multiply(z, roots[:, None], dtype=dtype)
    return np.multiply(weighted.T @ weighted, unit, dtype=np.float64)
