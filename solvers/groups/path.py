"""A group lasso's path: a batch of points on a few groups, and then a check of the others."""

from collections.abc import Callable

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.groups.penalty import GroupPenalty
from solvers.kernels.groups import HISTORY

BATCH = 10  # points
FEW_COEFFICIENTS = 128  # so few that a working set would save nothing
SPARE = 100  # columns
GROWTH = 0.6  # the most that a working set gains at once, as a share of the columns it keeps
NEAR = 0.9  # of the l1 strength: a group that may well enter within a batch

# It takes some columns, and a row of their coefficients and one of l1, l2 and tolerance for each
# point. It fills in the rows after the first `HISTORY`, and returns their gradients in all columns.
SolveBatch = Callable[[Indices, Floats, Floats], Floats]


def follow_path(
    penalty: GroupPenalty, b: Floats, gradient: Floats, targets: Floats, solve: SolveBatch
) -> tuple[list[tuple[Indices, Floats]], Floats]:
    """Runs of points as `(columns, coefficients)`, and each point's KKT residual."""
    outputs, labels, few = penalty.outputs, penalty.labels, len(b) <= FEW_COEFFICIENTS
    always, size = (penalty.weights.l1 == 0) | few, len(targets) if few else BATCH
    past, ahead, failed = np.tile(b, (HISTORY, 1)), gradient, np.zeros(len(b), bool)
    pieces: list[tuple[Indices, Floats]] = []
    residuals = np.empty(0)
    padded = np.vstack([np.full((HISTORY, 3), np.nan), targets])
    while (done := len(residuals)) < len(targets):
        batch, kept = targets[done : done + size], always | failed | past.any(axis=0)
        urgency = penalty.entry_strengths(ahead, past[-1]) * ~kept
        kept[_most(urgency, NEAR * batch[-1, 0], kept)] = True
        chosen = np.zeros(labels.max() + 1, bool)
        chosen[labels[kept.reshape(outputs, -1).any(axis=0)]] = True
        columns = np.flatnonzero(chosen[labels])
        places, trail = penalty.places(columns), np.zeros((HISTORY + len(batch), len(b)))
        trail[:HISTORY] = past
        narrow = trail.take(places, axis=1)
        gradients = solve(columns, narrow, padded[done : done + len(trail)])
        trail[:, places] = narrow
        excess, found = penalty.path_violations(gradients, trail[HISTORY:], batch)
        passed, failed = len(batch), np.zeros(len(b), bool)
        if (found > batch[:, 2]).any():
            excess = np.abs(excess) * penalty.weights.certificate_scale / batch[:, 2:]
            excess[:, places] = 0.0
            passed = int(np.append(excess.max(axis=1) > 1, True).argmax())
            # With no progress nothing is evicted, so the same failure cannot come again.
            failed[places] = not passed
            failed[_most(excess[passed : passed + 3].max(axis=0, initial=0.0), 1.0, kept)] = True
        solved = narrow[HISTORY : HISTORY + passed]
        pieces.append((columns, solved.reshape(passed, outputs, len(columns))))
        past, residuals = trail[passed : passed + HISTORY], np.append(residuals, found[:passed])
        ahead = gradients[-1] + (gradients[-1] - gradients[0]) * 0.7 * passed / len(batch)
    return pieces, residuals


def _most(urgency: Floats, least: float, kept: np.ndarray) -> Indices:
    wanted = np.flatnonzero(urgency > least)
    room = SPARE + int(GROWTH * np.count_nonzero(kept))
    return wanted[np.argpartition(-urgency[wanted], room)[:room]] if len(wanted) > room else wanted
