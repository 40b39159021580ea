"""A step of conjugate gradients, in the two halves on either side of its product with G.

The rows of `work` are the step, its residual, the means of those two, and the direction.
"""

from solvers.arrays import Floats, Reals
from solvers.kernels.jit import kernel


@kernel
def is_within(values: Floats, limit: float) -> bool:
    """This stops at the first value that is not, which until the last steps is an early one."""
    for value in values:  # noqa: SIM110  # numba has no generator expressions.
        if abs(value) > limit:
            return False
    return True


@kernel
def redirect(
    work: Floats, precondition: Floats, previous: float, inverse_energies: float
) -> tuple[float, float]:
    """Renew the direction and the means; return the residual's energy, and Σ 1/energy so far."""
    step, left, mean_step, mean_left, direction = work[0], work[1], work[2], work[3], work[4]
    energy = 0.0
    for i in range(len(left)):
        energy += left[i] * left[i] * precondition[i]
    keep, share = energy / previous, 1.0 / (1.0 + energy * inverse_energies)
    for i in range(len(left)):
        direction[i] = left[i] * precondition[i] + keep * direction[i]
    for i in range(len(left)):
        mean_step[i] += share * (step[i] - mean_step[i])
    for i in range(len(left)):
        mean_left[i] += share * (left[i] - mean_left[i])
    return energy, inverse_energies + 1.0 / energy


@kernel
def advance(work: Floats, image: Reals, ridge: Floats, energy: float) -> bool:
    """Move along the direction, which G takes to `image`. Says whether the objective curves."""
    step, left, direction = work[0], work[1], work[4]
    curvature = floor = 0.0
    for i in range(len(step)):
        curvature += direction[i] * (image[i] + ridge[i] * direction[i])
        floor += 1e-14 * direction[i] * direction[i]
    # Along a null direction the objective is linear: go far, and let the caller step back.
    length = energy / max(curvature, floor)
    for i in range(len(step)):
        step[i] += length * direction[i]
        left[i] -= length * (image[i] + ridge[i] * direction[i])
    return curvature > floor
