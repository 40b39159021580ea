"""Upper triangular factors: solves with them, and their condition."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from solvers.arrays import Floats
from solvers.kernels.vectors import clear_above


def solve_upper(upper: Floats, side: Floats, transposed: bool = False) -> Floats:
    if not side.size:
        return side.copy()
    return lapack.dtrtrs(upper, side, trans=int(transposed))[0]


def upper_part(factor: Floats, size: int) -> Floats:
    """The leading triangle of a factor from LAPACK, which leaves its input below the diagonal."""
    upper = np.asfortranarray(factor[:size, :size])
    clear_above(upper.T)
    return upper


def triangle_of(matrix: Floats) -> Floats:
    """The R of `matrix = Q·R`."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def condition_number(upper: Floats) -> float:
    """The 2-norm is exact for a small matrix, and estimated by power iteration for a large one."""
    if len(upper) <= 128:
        values = np.linalg.svd(upper, compute_uv=False)
        return float(values[0] / values[-1]) if len(values) else 1.0
    large = small = np.random.default_rng(0).standard_normal(len(upper))
    for _ in range(8):
        large = linalg.blas.dtrmv(
            upper, linalg.blas.dtrmv(upper, large / np.linalg.norm(large)), trans=1
        )
        small = solve_upper(upper, solve_upper(upper, small / np.linalg.norm(small), True))
    return float(np.sqrt(np.linalg.norm(large) * np.linalg.norm(small)))
