"""Residuals and gradients in twice the working precision, as unevaluated sums of two floats."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from solvers.arrays import Floats
from solvers.kernels.jit import strict_kernel


def _emit_fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, builder, signature, values: builder.fma(*values)


_fma: Any = intrinsic(_emit_fma)  # a·b + c, rounded once


@strict_kernel
def _two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@strict_kernel
def _add_product(
    total: tuple[float, float], a: tuple[float, float], b: tuple[float, float]
) -> tuple[float, float]:
    product = a[0] * b[0]
    high, low = _two_sum(total[0], product)
    return high, total[1] + low + (_fma(a[0], b[0], -product) + a[0] * b[1] + a[1] * b[0])


@strict_kernel
def residual_gradient(
    table: Floats, weight: Floats, centre: Floats, scale: Floats, b: Floats
) -> tuple[Floats, Floats]:
    """With `z = (table − centre)·scale`: the residuals `r = z·b`, and `Σ weight·r·z`.

    `scale` holds powers of two. The sum comes as two rows, its high and low parts.
    """
    residuals, gradient = np.empty(len(table)), np.zeros((2, len(b)))
    high, low, z = gradient[0], gradient[1], np.empty((2, len(b)))
    for i in range(len(table)):
        total = (0.0, 0.0)
        for j in range(len(b)):
            z[0, j], z[1, j] = _two_sum(table[i, j] * scale[j], -centre[j] * scale[j])
            total = _add_product(total, (z[0, j], z[1, j]), (b[j], 0.0))
        total = _two_sum(total[0], total[1])
        residuals[i] = total[0]
        total = _add_product((0.0, 0.0), total, (weight[i], 0.0))
        for j in range(len(b)):
            high[j], low[j] = _add_product((high[j], low[j]), total, (z[0, j], z[1, j]))
    return residuals, gradient
