"""A fit's penalty in the solvers' units. In numpy, a small fit would spend a tenth on this."""

import numpy as np

from solvers.arrays import Floats
from solvers.kernels.jit import strict_kernel
from solvers.kernels.vectors import largest


@strict_kernel
def penalty_rows(
    penalty_scale: Floats, norm: Floats, factors: Floats, lower: Floats, upper: Floats
) -> Floats:
    """The fields of a `Penalty`. Each of the last three arguments is empty if it was not given."""
    out = np.empty((5, len(norm)))
    for j in range(len(norm)):
        factor = factors[j] if len(factors) else 1.0
        out[0, j] = penalty_scale[j] * factor
        out[1, j] = min(max(penalty_scale[j], 1e-140), 1e140) ** 2 * factor
        out[2, j] = lower[j] * norm[j] if len(lower) else -np.inf
        out[3, j] = upper[j] * norm[j] if len(upper) else np.inf
        out[4, j] = 1.0 / penalty_scale[j]
    return out


@strict_kernel
def strengths_of(
    alphas: Floats, shares: tuple[float, float], weight: float, l1: Floats, l2: Floats
) -> Floats:
    """`alphas·shares/weight`, one row an alpha, for terms whose penalties are `l1` and `l2`."""
    out = np.empty((len(alphas), 2))
    for side, weights in enumerate((l1, l2)):
        heaviest = max(largest(weights), 1.0)
        # A penalty of 1e300 gives zero; a stronger one would overflow.
        for i in range(len(alphas)):
            out[i, side] = min(alphas[i] * shares[side] / weight, 1e300 / heaviest)
    return out
