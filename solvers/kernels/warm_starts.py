"""Extra points that break up a path's long strides."""

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel

NEAR = 1.15  # an extra point within this factor of a wanted one would add nothing


@kernel
def warm_start_alphas(strengths: Floats, linear: Floats, weights: Floats) -> tuple[Floats, Indices]:
    """The `(l1, l2)` rows with extra ones among them, and where the given ones now lie."""
    top = 0.0
    for j in range(len(linear)):
        if weights[j] > 0.0 and strengths[-1, 0] > 0.0:
            top = max(top, abs(linear[j]) / weights[j])
    out, places = np.empty((len(strengths) + 64, 2)), np.empty(len(strengths), np.intp)
    rung, above, count = 0.75 * top, np.inf, 0
    for point in range(len(strengths)):
        l1, l2 = strengths[point, 0], strengths[point, 1]
        while rung > max(l1, 1e-12 * top):
            if NEAR * l1 < rung < above / NEAR:
                out[count, 0], out[count, 1] = rung, l2
                count += 1
            rung *= 0.75 if rung > 1e-3 * top else 0.25  # Few terms enter so far down.
        out[count, 0], out[count, 1], places[point] = l1, l2, count
        above, count = l1, count + 1
    return out[:count], places
