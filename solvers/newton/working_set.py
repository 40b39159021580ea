"""A path on rows in memory: a batch of points on a few columns, and then a check of the others."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.active_set import starting_state
from solvers.kernels.families import loop_of
from solvers.kernels.newton import HISTORY, Model, Trail, follow_path
from solvers.kernels.quadratic import Quadratic
from solvers.newton.damped import minimise, run
from solvers.newton.penalty import PointPenalty
from solvers.newton.row_loss import DenseColumns, RowLoss

MAX_COEFFICIENTS = 3500  # in a working set; its Hessian takes their square
CACHED_CELLS = 2**18  # so few are weighted anew sooner than a Hessian is formed
BATCH = 17  # points
BATCH_CELLS = 2**22


class Screening(Protocol):
    def choose(self, kept: Indices) -> Indices:
        """The columns of the next working set, in ascending order and with `kept` among them."""

    def check(self, residuals: Floats, l1: Floats, columns: Indices) -> int:
        """How many of a batch's first points no column outside the working set violates."""


class WorkingSetPath:
    """`fetch` gives some columns, each as a row. Without `screening`, all of them are used."""

    def __init__(
        self,
        loss: RowLoss,
        fetch: Callable[[Indices], Floats],
        penalty: PointPenalty,
        screening: Screening | None,
    ) -> None:
        self.loss, self.fetch, self.penalty, self.screening = loss, fetch, penalty, screening
        self.outputs, self.rows = penalty.outputs, len(loss.offset)

    def solve(
        self, start: Floats, targets: Floats, most: int = MAX_COEFFICIENTS
    ) -> tuple[list[tuple[Indices, Floats]], Floats]:
        """Runs of points as `(columns, coefficients)`, and each point's KKT residual.

        A row of `targets` holds the l1 and l2 strengths and the tolerance. The path ends early
        where a working set would need more than `most` coefficients.
        """
        start = start.reshape(self.outputs, -1)
        everything, screening = np.arange(start.shape[1]), self.screening
        with np.errstate(divide="ignore"):
            positions = np.append([np.nan] * HISTORY, np.log(targets[:, :2].sum(axis=1)))
        columns = np.union1d(np.flatnonzero(start.any(axis=0)), 0) if screening else everything
        z, past = self.fetch(columns), np.tile(start[:, columns], (HISTORY, 1, 1))
        past_slopes = np.tile(self.loss.derivatives(past[0] @ z)[0], (HISTORY, 1, 1))
        batch = min(BATCH, BATCH_CELLS // past_slopes[0].size + 1) if screening else len(targets)
        pieces, residuals, done, passed = [], np.empty(len(targets)), 0, 1
        while done < len(targets):
            if screening:
                # With no progress nothing is evicted, so the same failure cannot come again.
                used = past.any(axis=(0, 1)) | (columns == 0) | (not passed)
                kept, columns = columns[used], screening.choose(columns[used])
                if len(columns) * self.outputs > most:
                    break
                z, earlier = self.fetch(columns), past[..., used]
                past = np.zeros((HISTORY, self.outputs, len(columns)))
                past[..., columns.searchsorted(kept)] = earlier
            span = slice(done, done + batch)
            count = len(targets[span])
            b, gradients = np.empty((2, HISTORY + count, past[0].size))
            b[:HISTORY] = past.reshape(HISTORY, -1)
            gradients[:HISTORY] = -(
                z @ past_slopes.reshape(-1, self.rows).T.astype(z.dtype)
            ).T.reshape(HISTORY, -1)
            slopes = np.empty((count if screening else 1, self.outputs, self.rows))
            trail = Trail(positions[done:], b, gradients)
            self._advance(
                z, self.penalty.on(columns), targets[span], trail, slopes, residuals[span]
            )
            passed = screening.check(-slopes, targets[span, 0], columns) if screening else count
            b = b.reshape(len(b), self.outputs, -1)
            pieces.append((columns, b[HISTORY : HISTORY + passed]))
            past, done = b[passed : passed + HISTORY], done + passed
            past_slopes = np.concatenate([past_slopes, slopes[:passed][-HISTORY:]])[-HISTORY:]
        return pieces, residuals[:done]

    def _advance(
        self,
        z: Floats,
        penalty: PointPenalty,
        targets: Floats,
        trail: Trail,
        slopes: Floats,
        residuals: Floats,
    ) -> None:
        """Solve a batch on the columns `z`."""
        loss, design, size = self.loss, DenseColumns(self.loss, z), trail.b.shape[1]
        room = np.empty((2, self.outputs, self.rows))
        model = Model(loop_of(loss.family), loss.response, loss.offset, z, room[0], room[1])
        by_columns = loss.family.loop is None and z.dtype == float and z.size <= CACHED_CELLS
        point, unused = 0, np.empty(0)
        while point < len(targets):
            b, here = trail.b[HISTORY + point - 1], penalty.at(*targets[point, :2])
            matrix = np.empty(z.shape) if by_columns else here.regular(design.rough_hessian(b))
            state, hessian = (
                starting_state(np.empty(size)),
                Quadratic(matrix, not by_columns, unused, unused),
            )
            reached = follow_path(
                model, state, hessian, penalty.weights, targets, trail, point, slopes, residuals
            )
            if reached == point:  # Full steps fail here even on a fresh Hessian.
                found = run(minimise(here, b, targets[point, 2]), design.evaluate)
                trail.b[HISTORY + point], residuals[point] = found.b, found.kkt_residual
                trail.gradients[HISTORY + point] = found.evaluation.gradient
                eta = found.b.reshape(self.outputs, -1) @ z
                slopes[point % len(slopes)] = loss.derivatives(eta)[0]
            point = max(reached, point + 1)
