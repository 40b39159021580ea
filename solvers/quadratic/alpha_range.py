"""Where an automatic grid of alphas starts and ends."""

import numpy as np

from solvers.config import FitConfig
from solvers.quadratic.problem import Problem, SparseProblem
from solvers.quadratic.subproblem import penalty_of

SMALLEST, LARGEST = 1e-307, 1e308


def lasso_range(problem: Problem, alpha_max: float) -> tuple[float, float]:
    """The range starts where the first term enters, and spans two or three decades."""
    top = min(alpha_max, LARGEST) or 1.0  # With nothing to explain, every alpha gives one model.
    wide = problem.rows().count < problem.terms or isinstance(problem, SparseProblem)
    return top, top * (1e-2 if wide else 1e-3)


def ridge_range(problem: Problem, config: FitConfig) -> tuple[float, float]:
    """The range runs from a penalty that flattens every term to one that hardly touches any."""
    weights = penalty_of(problem, config).l2[problem.scaling.varying]
    variances = 1.0 / weights[weights > 0] if weights.any() else np.ones(1)
    unit = problem.scaling.moments.weight if config.method != "elastic-net" else 1.0
    # Wide data packs its variance into few directions.
    unit *= max(1.0, len(variances) / problem.rows().count)
    depth = 1e-2 if isinstance(problem, SparseProblem) else 1e-5  # Iterations slow as alpha falls.
    with np.errstate(over="ignore"):
        ends = [1e3 * variances.max() * unit, depth * variances.min() * unit]
    high, low = np.clip(ends, SMALLEST, LARGEST).tolist()
    return high, low
