"""AIC and BIC, which choose a step of a path without holding rows out."""

import numpy as np

from solvers.problem import GramProblem, Problem
from solvers.recipe import Recipe
from solvers.tracing import Trace, traces
from solvers.validation import training_errors


def best_step(problem: Problem, recipe: Recipe, trace: Trace) -> int:
    rows, errors = problem.rows().count, training_errors(problem, trace.terms, trace.b)
    size = np.count_nonzero(trace.b, axis=2).mean(axis=1)
    price = size * (2.0 if recipe.criterion == "aic" else np.log(rows))
    can_interpolate = rows <= problem.terms + 1
    if recipe.method == "lars" and isinstance(problem, GramProblem) and not can_interpolate:
        # The form of Mallows's Cp, with the noise variance of the full least-squares fit.
        [full] = traces([problem], Recipe("ols"), np.zeros(1), 1.0)
        assert full.root
        spare = rows - len(full.root.basic) - recipe.intercept
        [error] = training_errors(problem, full.terms, full.b)
        return int(np.argmin(errors + price * error / spare))
    scores = rows * np.log(np.maximum(errors, max(errors[0] * 1e-24, 1e-300))) + price
    if can_interpolate:  # The likelihood grows without bound on the way there.
        scores[size > rows / 2] = np.inf
    return int(np.argmin(scores))
