"""The cache of compiled kernels. This imports little, because a first start waits for it."""

from pathlib import Path

import numpy as np
from llvmlite.binding import get_host_cpu_name

from solvers.kernels.active_set import solve_points, starting_state
from solvers.kernels.jit import KERNELS, SOURCES
from solvers.kernels.quadratic import Penalty, Quadratic
from solvers.kernels.warm_starts import warm_start_alphas


def is_warm() -> bool:
    """Tells whether the cache holds every kernel of this version, for this processor."""
    return warm_marker().exists()


def warm_marker() -> Path:
    return Path(KERNELS[0].stats.cache_path, f"compiled-{SOURCES:x}-{get_host_cpu_name()}")


def warm_up_active_set() -> None:
    """Compiles the active-set method, which takes longer than all the rest of least squares."""
    vector, no_points = np.ones(1), np.empty((0, 2))
    quadratic, penalty = Quadratic(np.eye(1), True, vector, vector), Penalty(*[vector] * 5)
    state = starting_state(vector)
    solve_points(state, quadratic, penalty, no_points, no_points, 0.0, 1, no_points, vector)
    warm_start_alphas(np.ones((1, 2)), vector, vector)
