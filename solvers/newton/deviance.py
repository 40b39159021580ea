"""The mean deviance of a path's models on some rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from solvers.arrays import Floats, Mask
from solvers.data.rows import Block, Rows
from solvers.families import Cox, Family
from solvers.kernels.families import loop_of
from solvers.kernels.passes import apply_family
from solvers.newton.row_loss import response_of

Predict = Callable[[Block], Floats]  # gives (rows, points, outputs), without the offset

CHUNK_ROWS = 4096


def mean_deviance(family: Family, rows: Rows, predict: Predict, unseen: Mask | None) -> Floats:
    """One value a point. Rows of a class in `unseen` are left out, since none could be right."""
    if isinstance(family, Cox):
        block = rows.load()
        (weight, time, event), offset = response_of(block, 1.0)
        eta = predict(block)[..., 0].T
        pieces = np.array_split(eta, eta.size // 2**22 + 1)
        deviances = [
            family.deviance(weight, time, event, piece + offset) for piece in pieces if len(piece)
        ]
        return np.concatenate(deviances) / weight.sum()
    sums = np.sum(list(rows.map(partial(_sums, family, predict, unseen))), axis=0)
    return np.maximum(sums[:-1], 0.0) / (sums[-1] or np.nan)


def cox_null_deviance(family: Cox, rows: Rows) -> float:
    """The mean deviance of the model with no terms, which grows with the risk sets."""
    return float(mean_deviance(family, rows, lambda block: np.zeros((len(block.y), 1, 1)), None)[0])


def _sums(family: Family, predict: Predict, unseen: Mask | None, block: Block) -> Floats:
    """The weighted deviance at each point, and then the weight."""
    sums = []
    for start in range(0, len(block.y), CHUNK_ROWS):
        chunk = block.take(slice(start, start + CHUNK_ROWS))
        response, offset = response_of(chunk, 1.0)
        if unseen is not None and unseen.any():
            # With one output nothing at all was learnt, and the fold is left out.
            response[0] *= ~chunk.y[:, unseen].any(axis=1) & (len(unseen) > 1)
        eta = np.ascontiguousarray(predict(chunk).swapaxes(1, 2))
        losses = np.zeros(eta.shape[2])
        apply_family(loop_of(family), response, offset, eta, losses, False, np.empty((0, 0, 0)))
        saturated = response[0] @ family.saturated_loss(response[1])
        sums.append(np.append(2 * (losses - saturated), response[0].sum()))
    return np.sum(sums, axis=0)
