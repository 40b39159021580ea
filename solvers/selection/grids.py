"""Automatic alphas: where a grid starts and ends, and how it widens."""

from collections.abc import Iterable

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.quadratic.path import alpha_max
from solvers.quadratic.problem import Problem, SparseProblem
from solvers.quadratic.subproblem import penalty_of, subproblems_of

WORTH_WIDENING = 1e-4  # the relative fall in error, over the last stretch of the grid
MAX_WIDENINGS = 6
SMALLEST, LARGEST = 1e-307, 1e308


def is_smooth(config: FitConfig, l1_ratio: float) -> bool:
    return config.method in ("ols", "ridge") or l1_ratio == 0


def automatic_range(problem: Problem, config: FitConfig, l1_ratio: float) -> tuple[float, float]:
    """The largest and smallest alpha."""
    count = problem.rows().count
    if not is_smooth(config, l1_ratio):
        subproblems = subproblems_of(problem, config, np.zeros(1), l1_ratio)
        # With nothing to explain, every alpha gives the same model.
        top = (
            min(max(alpha_max(subproblem)[1] for subproblem in subproblems) / l1_ratio, LARGEST)
            or 1.0
        )
        wide = count < problem.terms or isinstance(problem, SparseProblem)
        return top, top * (1e-2 if wide else 1e-3)
    weights = penalty_of(problem, config).l2[problem.scaling.varying]
    variances = 1.0 / weights[weights > 0] if weights.any() else np.ones(1)
    unit = problem.scaling.moments.weight if config.method != "elastic-net" else 1.0
    unit *= max(1.0, len(variances) / count)  # Wide data packs its variance into few directions.
    depth = 1e-2 if isinstance(problem, SparseProblem) else 1e-5  # Iterations slow as alpha falls.
    with np.errstate(over="ignore"):
        ends = np.clip(
            [1e3 * variances.max() * unit, depth * variances.min() * unit], SMALLEST, LARGEST
        )
    return float(ends[0]), float(ends[1])


def grid(high: float, low: float, count: int) -> Floats:
    if count == 1 or high == low:
        return np.array([low])
    low = max(low, np.nextafter(0, 1))
    alphas = np.exp(np.linspace(np.log(high), np.log(low), count))
    alphas[0], alphas[-1] = high, low
    return alphas


def descending(alphas: Iterable[float]) -> Floats:
    """Each alpha once, in the order of a path."""
    return np.array(sorted(set(alphas), reverse=True), float)


def widening(alphas: Floats, errors: Floats, upward: bool) -> Floats:
    """More alphas at the same spacing, if the best is on an edge and the error still falls."""
    best = int(np.argmin(errors))
    if len(alphas) < 2 or best not in ((0, len(alphas) - 1) if upward else (len(alphas) - 1,)):
        return alphas[:0]
    step = np.log(alphas[0]) - np.log(alphas[1])
    # A factor of two is stretch enough to show a trend, and a decade enough to follow it.
    stretch, decade = (
        int(min(np.ceil(np.log(factor) / step), len(alphas) - 1)) for factor in (2, 10)
    )
    inner = errors[stretch] if best == 0 else errors[-1 - stretch]
    if not inner - errors[best] > WORTH_WIDENING * inner:
        return alphas[:0]
    offsets = np.arange(decade, 0, -1) if best == 0 else -np.arange(1, decade + 1)
    with np.errstate(over="ignore"):
        more = alphas[best] * np.exp(step * offsets)
    return more[(more > SMALLEST) & (more < LARGEST)]
