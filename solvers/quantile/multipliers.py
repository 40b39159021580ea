"""Quantile regression under a group penalty, which has no vertices for a simplex method to walk.

The method of multipliers rounds off each row's kink, and shifts it by that row's dual. Newton steps
solve the rounded problem, whose slopes are the next duals. At the fixed point, a row on its rounded
part has no residual, so the optimum is that of the check loss itself.
"""

import numpy as np
import scipy  # It loads `optimize` on first use, so an idle worker does without it.

from solvers.arrays import EPSILON, Floats
from solvers.groups.penalty import GroupPenalty
from solvers.quantile.simplex import NOISE, CheckLoss

MAX_ROUNDS, MAX_STEPS = 60, 100
# Widths of the rounding, relative to the target's scale. A narrow one settles the duals sooner,
# and a wide one leaves less rounding error in them.
WIDEST, FINAL, NARROWEST = 0.1, 1e-3, 1e-9


def solve(loss: CheckLoss, penalty: GroupPenalty, b: Floats) -> tuple[Floats, Floats]:
    """The optimum, from a start `b`, and each row's dual."""
    duals, width = np.full(len(loss.y), loss.quantile - 0.5), WIDEST
    for _ in range(MAX_ROUNDS):
        earlier, size = duals, width * loss.scale
        b, duals = _rounded_optimum(loss, penalty, b, duals, size, min(1e-3 * width, 1e-6) * width)
        if np.abs(duals - earlier).max() * width <= NOISE * (1 + np.linalg.norm(b) / loss.scale):
            if width >= FINAL:
                break
            width = FINAL
        else:
            width = max(width / 5, NARROWEST)
    return _rounded_optimum(loss, penalty, b, duals, FINAL * loss.scale, 0.0)


def _rounded_optimum(
    loss: CheckLoss, penalty: GroupPenalty, b: Floats, duals: Floats, width: float, tolerance: float
) -> tuple[Floats, Floats]:
    z, weight, low, high = loss.z, loss.weight, loss.quantile - 1, loss.quantile
    shifted = duals + (loss.y - z @ b) / width
    for _ in range(MAX_STEPS):
        gradient = (weight * shifted.clip(low, high)) @ z
        worst, rounded = (
            np.abs(penalty.violations(gradient, b)[0]).max(),
            (low < shifted) & (shifted < high),
        )
        rounding = 4 * EPSILON * np.abs(b).max() * weight[rounded].sum() / width
        if worst <= max(tolerance, rounding, 1e-14):
            break
        hessian = z[rounded].T @ (z[rounded] * (weight[rounded] / width)[:, None])
        # Damping that fades with the residual bounds the steps that move no rounded row.
        diagonal = np.einsum("ii->i", hessian)
        diagonal += worst / loss.scale + 1e-13 * diagonal.max()
        step = penalty.descent(hessian, gradient, b, 1e-2 * worst)
        change = z @ step
        line = (shifted, change / width, weight * change, low, high, penalty.change(b, step))
        if not _slope(0.0, *line) < 0:
            length = float(worst < 1e-9)  # So near the optimum, the slope is rounding error.
        else:
            length = (
                1.0
                if _slope(1.0, *line) <= 0
                else scipy.optimize.brentq(_slope, 0, 1, line, 1e-16, 1e-6)
            )
        if not (length and step.any()):
            break
        b, shifted = b + length * step, shifted - length * change / width
    return b, shifted.clip(low, high)


def _slope(
    length: float,
    shifted: Floats,
    rates: Floats,
    pulls: Floats,
    low: float,
    high: float,
    rise: float,
) -> float:
    """Of the objective along a step, with the penalty's chord, of slope `rise`, in its place."""
    return float(rise - pulls @ (shifted - length * rates).clip(low, high))
