"""The last step of leave-one-out, fused so that it reads its operands once."""

from solvers.arrays import Floats
from solvers.kernels.jit import kernel


@kernel
def add_errors(
    base: tuple[Floats, Floats], change: tuple[Floats, Floats], weight: Floats, sums: Floats
) -> None:
    """Add each row's squared error e, at each point, to `sums` as Σw·e, Σw²·e and Σw²·e².

    `base` holds each row's `1 − leverage` and its residuals; `change` what each point adds to them.
    """
    points, outputs = sums.shape[1], base[1].shape[1]
    for i in range(len(weight)):
        error, free, w = sums[3], change[0][i], weight[i]
        for point in range(points):
            error[point] = 0.0
        for output in range(outputs):
            start, more = base[1][i, output], change[1][i, output * points :]
            for point in range(points):
                held_out = (start + more[point]) / (base[0][i] + free[point])
                error[point] += held_out * held_out
        for point in range(points):
            share = w * error[point] / outputs
            sums[0, point] += share
            sums[1, point] += w * share
            sums[2, point] += share * share
