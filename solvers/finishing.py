"""From a chosen point to a finished fit."""

from dataclasses import replace

import numpy as np

from solvers.candidates import Candidates
from solvers.errors import Unsolvable
from solvers.objective import CERTIFIED, Lane, lanes_of
from solvers.paths import certificates, in_data_units, path_of
from solvers.polishing import polished, size_and_doubt
from solvers.problem import GramProblem, Problem, SparseProblem
from solvers.recipe import Recipe
from solvers.results import Fit, Summary
from solvers.root import factorise
from solvers.tracing import STEPWISE, Trace
from solvers.validation import training_errors


def finish(
    problem: Problem, recipe: Recipe, found: Candidates, point: int, path_limit: float
) -> Fit:
    everything, scaling = np.arange(problem.terms), problem.scaling
    chosen = found.trace.take(slice(point, point + 1)).solved(problem, recipe)
    chosen = replace(chosen, terms=everything, b=chosen.on(everything))
    alpha = float(chosen.alphas[0]) if recipe.method in ("ridge", "elastic-net", "lars") else None
    lanes = lanes_of(problem, recipe, np.array([alpha or 0.0]), found.l1_ratio)
    coefficients = in_data_units(problem, recipe, everything, chosen.b[0])
    intercepts = scaling.intercepts(everything, coefficients)
    sizes = []
    for lane in lanes:
        size, doubtful = size_and_doubt(lane, chosen, found.relax)
        sizes.append(size)
        if doubtful and _is_a_minimum(recipe, found) and (better := polished(lane, chosen)):
            coefficients[lane.output], intercepts[lane.output] = better
            residuals = chosen.residuals if recipe.method in STEPWISE else None
            chosen = replace(chosen, b=coefficients[None] * scaling.norm, residuals=residuals)
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise Unsolvable(
            "A coefficient is too large to represent. Rescale the target or the features."
        )

    walked, path, error = recipe.method in STEPWISE or found.curve is not None, None, None
    if walked and len(found.trace.alphas) * problem.outputs * found.trace.breadth <= path_limit:
        path = path_of(problem, recipe, found.trace.solved(problem, recipe), found.l1_ratio)
        path.coefficients[point], path.intercepts[point] = coefficients[:, path.terms], intercepts
        error = float(path.errors[point])
    elif walked:
        error = float(training_errors(problem, chosen.terms, chosen.b)[0])
    residual = float(certificates(problem, recipe, chosen, found.l1_ratio)[0])
    rank, condition = _rank(problem, chosen) if recipe.method == "ols" else (None, None)
    return Fit(
        coefficients=coefficients,
        intercepts=intercepts,
        alpha=alpha,
        l1_ratio=found.l1_ratio,
        relax=found.relax,
        kkt_residual=residual,
        converged=_converged(recipe, found.trace, residual, lanes, chosen),
        degrees_of_freedom=sum(sizes) / len(sizes) + recipe.intercept,
        summary=_summary(problem),
        rank=rank,
        condition=condition,
        path=path,
        selected=point if walked else None,
        curve=found.curve,
        error=error,
        on_edge=_on_edge(recipe, found),
    )


def _is_a_minimum(recipe: Recipe, found: Candidates) -> bool:
    """Whether the point minimises the objective on its own terms, so that refining it is sound."""
    if recipe.method in STEPWISE:
        return recipe.method != "forward-stagewise" and recipe.lasso_modification
    return found.relax == 1 and recipe.max_iter is None


def _converged(
    recipe: Recipe, trace: Trace, residual: float, lanes: list[Lane], chosen: Trace
) -> bool:
    if recipe.method not in STEPWISE:
        attainable = max(lane.attainable(chosen.b[0, lane.output]) for lane in lanes)
        return residual <= max(CERTIFIED, recipe.tol or 0.0, attainable)
    # A count of steps is a proper end, unless an alpha was asked for and not reached.
    if recipe.method != "lars" or isinstance(recipe.alphas, int) or recipe.max_iter is None:
        return True
    return len(trace.alphas) <= recipe.max_iter or bool(trace.alphas[-1] <= min(recipe.alphas))


def _on_edge(recipe: Recipe, found: Candidates) -> bool:
    if found.curve is None or recipe.method in STEPWISE or isinstance(recipe.alphas, int):
        return False
    ends = {min(recipe.alphas), max(recipe.alphas)}
    return len(ends) == 2 and found.trace.alphas[found.errors.argmin()] in ends


def _rank(problem: Problem, chosen: Trace) -> tuple[int | None, float | None]:
    """The rank and condition number of the terms."""
    if chosen.spectrum:
        values = chosen.spectrum.values
        return len(values), float(np.sqrt(values[-1] / values[0]))
    if chosen.root is None and isinstance(problem, SparseProblem):
        return None, None
    root = chosen.root or factorise(problem, problem.scaling.live)
    return len(root.basic), root.condition


def _summary(problem: Problem) -> Summary:
    moments, terms = problem.scaling.moments, problem.terms
    between = moments.correlation[:terms, :terms] if isinstance(problem, GramProblem) else None
    with_target = moments.correlation[-problem.outputs :, :terms].T
    return Summary(moments.weight, problem.scaling.means, moments.deviation, with_target, between)
