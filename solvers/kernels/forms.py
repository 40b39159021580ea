"""A residual's mean square, as a quadratic form in correlations: the loops around its product."""

import numpy as np

from solvers.arrays import Floats
from solvers.kernels.jit import kernel
from solvers.kernels.vectors import dot


@kernel
def weigh(coefficients: Floats, gap: Floats, deviation: Floats) -> tuple[Floats, Floats]:
    """Gives each model's residual as weights on the standardised columns, and as a mean."""
    points, outputs, terms = coefficients.shape
    weights, bias = np.zeros((points * outputs, terms + outputs)), np.empty(points * outputs)
    for row in range(len(weights)):
        model, target = coefficients[row // outputs, row % outputs], terms + row % outputs
        for j in range(terms):
            weights[row, j] = model[j] * deviation[j]
        weights[row, target] = -deviation[target]
        bias[row] = dot(model, gap) - gap[target]
    return weights, bias


@kernel
def quadratic_forms(
    weights: Floats, products: Floats, bias: Floats, points: int
) -> tuple[Floats, Floats]:
    """Each point's mean square, and the size of the parts that cancel in it, over the outputs."""
    errors, sizes, outputs = np.zeros(points), np.zeros(points), len(weights) // points
    for row in range(len(weights)):
        errors[row // outputs] += (dot(weights[row], products[row]) + bias[row] ** 2) / outputs
        sizes[row // outputs] += dot(weights[row], weights[row]) / outputs
    return errors, sizes
