"""The exact optimum of a quantile regression whose rows and columns are held densely."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from solvers.arrays import Floats
from solvers.kernels.quadratic import Penalty
from solvers.kernels.simplex import UNHELD, Basis, Hinges, descend, rebuild
from solvers.newton.penalty import PointPenalty

NOISE = 1e-12  # of a value's size: what rounding may leave of a residual that is zero
STEEP = 4.0  # a slope that no gradient of the loss on standardised terms comes near
SOLVED = 1e-12
JITTERS = (1e3, 1e5, 30.0, 1e7)  # in units of the noise, one for each attempt


@dataclass(frozen=True)
class CheckLoss:
    """`Σ weight·ρ(y − z·b)` on some rows. `scale` is a typical size of `y`."""

    z: Floats
    y: Floats
    weight: Floats
    quantile: float
    scale: float


def solve(loss: CheckLoss, penalty: PointPenalty, b: Floats) -> tuple[Floats, Floats]:
    """The optimum, from a start `b`, and each row's dual: a share of its weight, from τ − 1 to τ.

    Knots are jittered first, so that ties cannot make the pivots cycle. The true knots then need
    few pivots or none.
    """
    rotatable = penalty.smooth & (penalty.ridge > 0)
    if np.count_nonzero(rotatable) > len(loss.y) + 20:
        return _in_row_space(loss, penalty, b, rotatable)
    weights, rows, random = penalty.weights, len(loss.y), np.random.default_rng(0)
    places, knots, below, above = _coefficient_hinges(penalty)
    forms = np.vstack([loss.z, np.eye(len(b))[places]])
    lengths, knots = np.sqrt(np.einsum("ij,ij->i", forms, forms)), np.append(loss.y, knots)
    below = np.append(-loss.quantile * loss.weight, below)
    above = np.append((1 - loss.quantile) * loss.weight, above)
    ridge, b = weights.l2 * (penalty.l2 > 0), b.copy()
    limit, sides = 1000 + 100 * len(b) + len(b) ** 2, None
    for jitter in JITTERS:
        sizes = lengths * (np.linalg.norm(b) + loss.scale)
        sizes[rows:] /= 1 + 10 * penalty.ridge[places] * sizes[rows:]
        hinges = Hinges(forms, lengths, below, above, NOISE * (np.abs(knots) + sizes))
        if sides is None:
            sides = (np.abs(forms @ b - knots) > hinges.noise).astype(np.float64)
        basis = Basis(np.eye(len(b)), np.full(len(b), UNHELD), sides)
        rebuild(hinges, basis, ridge)
        for shift in (jitter * hinges.noise * random.uniform(-1, 1, len(knots)), 0.0):
            slopes = descend(hinges, knots + shift, basis, ridge, penalty.l2, b, limit)
        at_knot = (sides[rows:] == 0) | (np.abs(b[places] - knots[rows:]) <= hinges.noise[rows:])
        b[places[at_knot]] = knots[rows:][at_knot]
        np.clip(b, weights.lower, weights.upper, out=b)
        if np.abs(penalty.violations(-slopes[:rows] @ loss.z, b)[0]).max() <= SOLVED:
            break
    return b, -slopes[:rows] / np.maximum(loss.weight, np.finfo(float).tiny)


def _coefficient_hinges(penalty: PointPenalty) -> tuple[np.ndarray, Floats, Floats, Floats]:
    """The column, knot and slopes of each kink and bound. A wall steep enough is a bound."""
    weights = penalty.weights
    kink, flat = np.minimum(penalty.l1 * weights.l1, STEEP), np.zeros(len(weights.l1))
    nearest = np.abs(np.clip(0.0, weights.lower, weights.upper))
    wall = 2 * (STEEP + penalty.ridge * nearest)
    knots = np.concatenate([np.where(kink > 0, 0.0, np.inf), weights.lower, weights.upper])
    below, above = np.concatenate([-kink, -wall, flat]), np.concatenate([kink, flat, wall])
    kept = np.flatnonzero(np.isfinite(knots))
    return kept % len(kink), knots[kept], below[kept], above[kept]


def _in_row_space(
    loss: CheckLoss, penalty: PointPenalty, b: Floats, rotated: np.ndarray
) -> tuple[Floats, Floats]:
    """Coefficients under a plain ridge lie in the span of the rows, and are solved in its basis."""
    roots, kept = np.sqrt(penalty.weights.l2[rotated]), np.flatnonzero(~rotated)
    q, r = linalg.qr((loss.z[:, rotated] / roots).T, mode="economic", check_finite=False)
    unit = np.sqrt(np.square(r).mean())
    plain = np.outer([0.0, unit**-2, -np.inf, np.inf, 1.0], np.ones(len(r)))
    weights = Penalty(*np.hstack([np.array(penalty.weights)[:, kept], plain]))
    found, duals = solve(
        replace(loss, z=np.hstack([loss.z[:, kept], r.T / unit])),
        PointPenalty(weights, 1, penalty.l1, penalty.l2),
        np.append(b[kept], unit * (b[rotated] * roots) @ q),
    )
    b = np.empty(len(b))
    b[kept], b[rotated] = found[: len(kept)], q @ found[len(kept) :] / (unit * roots)
    return b, duals
