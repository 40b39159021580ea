"""AIC and BIC, which choose a step of a path without holding rows out."""

import numpy as np

from solvers.config import FitConfig
from solvers.quadratic.path import ScaledPath, solve_paths
from solvers.quadratic.problem import GramProblem, Problem
from solvers.quadratic.squared_errors import training_errors


def best_step(problem: Problem, config: FitConfig, trace: ScaledPath) -> int:
    rows, errors = problem.rows().count, training_errors(problem, trace.terms, trace.b)
    size = np.count_nonzero(trace.b, axis=2).mean(axis=1)
    price = size * (2.0 if config.criterion == "aic" else np.log(rows))
    can_interpolate = rows <= problem.terms + 1
    if config.method == "lars" and isinstance(problem, GramProblem) and not can_interpolate:
        # The form of Mallows's Cp, with the noise variance of the full least-squares fit.
        [full] = solve_paths([problem], FitConfig("ols"), np.zeros(1), 1.0)
        assert full.root
        spare = rows - len(full.root.basic) - config.intercept
        [error] = training_errors(problem, full.terms, full.b)
        return int(np.argmin(errors + price * error / spare))
    scores = rows * np.log(np.maximum(errors, max(errors[0] * 1e-24, 1e-300))) + price
    if can_interpolate:  # The likelihood grows without bound on the way there.
        scores[size > rows / 2] = np.inf
    return int(np.argmin(scores))
