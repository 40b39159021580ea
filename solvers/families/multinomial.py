"""The multinomial family."""

from itertools import combinations

import numpy as np
from numpy import exp, log1p
from scipy import special

from solvers.arrays import Floats
from solvers.families.family import Design, Family
from solvers.families.links import SOFTMAX


def _loop(
    response: Floats, eta: Floats, parameter: float, losses: bool, out: Floats, curvature: Floats
) -> None:
    """`curvature` gets each class's probability."""
    classes, rows = eta.shape
    weight, top, others = response[0], out[0], out[1]
    for i in range(rows):
        top[i], others[i] = eta[0, i], 0.0
    for k in range(1, classes):
        for i in range(rows):
            top[i] = max(top[i], eta[k, i])
    for k in range(classes):
        for i in range(rows):
            curvature[k, i] = exp(eta[k, i] - top[i])
    for k in range(classes):
        for i in range(rows):
            others[i] += curvature[k, i]
    if losses:
        for k in range(classes):
            for i in range(rows):
                top[i] -= response[1 + k, i] * eta[k, i]
        for i in range(rows):
            top[i] = weight[i] * (top[i] + log1p(others[i] - 1))
        return
    for k in range(classes):
        for i in range(rows):
            curvature[k, i] /= others[i]
    for k in range(classes):
        for i in range(rows):
            out[k, i] = weight[i] * (curvature[k, i] - response[1 + k, i])


class Multinomial(Family):
    """One 0/1 target and one output a class, joined by the softmax: d = −2·log P(class)."""

    name = "multinomial"
    link = SOFTMAX
    loop = staticmethod(_loop)

    def saturated_loss(self, y: Floats) -> Floats:
        return np.zeros(y.shape)

    def unit_deviance(self, y: Floats, eta: Floats) -> Floats:
        return -2 * (y * special.log_softmax(eta, axis=-1)).sum(axis=-1)

    def hessian(self, design: Design, response: Floats, eta: Floats, curvature: Floats) -> Floats:
        """Each pair of classes adds one Gram matrix, and so no block is a difference."""
        classes, blocks = len(curvature), None
        for k, other in combinations(range(classes), 2):
            gram = design.gram(response[0] * curvature[k] * curvature[other])
            if blocks is None:
                blocks = np.zeros((classes, len(gram), classes, len(gram)), gram.dtype)
            blocks[k, :, other] = blocks[other, :, k] = -gram
            blocks[k, :, k] += gram
            blocks[other, :, other] += gram
        assert blocks is not None
        return blocks.reshape(classes * blocks.shape[1], -1)
