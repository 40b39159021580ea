"""From a chosen point to a finished fit."""

from dataclasses import replace

import numpy as np

from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.linalg.rank_revealing import factorise
from solvers.quadratic.path import STEPWISE, ScaledPath
from solvers.quadratic.polishing import polished, size_and_doubt
from solvers.quadratic.problem import GramProblem, Problem, SparseProblem
from solvers.quadratic.squared_errors import training_errors
from solvers.quadratic.subproblem import CERTIFIED, Subproblem, subproblems_of
from solvers.results import Fit, Summary
from solvers.selection.candidates import Candidates
from solvers.selection.paths import certificates, in_data_units, path_of


def finish(
    problem: Problem, config: FitConfig, found: Candidates, point: int, path_limit: float
) -> Fit:
    everything, scaling = np.arange(problem.terms), problem.scaling
    chosen = found.trace.take(slice(point, point + 1)).solved(problem, config)
    chosen = replace(chosen, terms=everything, b=chosen.on(everything))
    alpha = float(chosen.alphas[0]) if config.method in ("ridge", "elastic-net", "lars") else None
    subproblems = subproblems_of(problem, config, np.array([alpha or 0.0]), found.l1_ratio)
    coefficients = in_data_units(problem, config, everything, chosen.b[0])
    intercepts = scaling.intercepts(everything, coefficients)
    sizes = []
    for subproblem in subproblems:
        size, doubtful = size_and_doubt(subproblem, chosen, found.relax)
        sizes.append(size)
        if doubtful and _is_a_minimum(config, found) and (better := polished(subproblem, chosen)):
            coefficients[subproblem.output], intercepts[subproblem.output] = better
            residuals = chosen.kkt_residuals if config.method in STEPWISE else None
            chosen = replace(chosen, b=coefficients[None] * scaling.norm, kkt_residuals=residuals)
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise Unsolvable(
            "A coefficient is too large to represent. Rescale the target or the features."
        )

    walked, path, error = config.method in STEPWISE or found.curve is not None, None, None
    if walked and len(found.trace.alphas) * problem.outputs * found.trace.breadth <= path_limit:
        path = path_of(problem, config, found.trace.solved(problem, config), found.l1_ratio)
        path.coefficients[point], path.intercepts[point] = coefficients[:, path.terms], intercepts
        error = float(path.errors[point])
    elif walked:
        error = float(training_errors(problem, chosen.terms, chosen.b)[0])
    residual = float(certificates(problem, config, chosen, found.l1_ratio)[0])
    rank, condition = _rank(problem, chosen) if config.method == "ols" else (None, None)
    return Fit(
        coefficients=coefficients,
        intercepts=intercepts,
        alpha=alpha,
        l1_ratio=found.l1_ratio,
        relax=found.relax,
        kkt_residual=residual,
        converged=_converged(config, found.trace, residual, subproblems, chosen),
        degrees_of_freedom=sum(sizes) / len(sizes) + config.intercept,
        summary=_summary(problem),
        rank=rank,
        condition=condition,
        path=path,
        selected=point if walked else None,
        curve=found.curve,
        error=error,
        on_edge=_on_edge(config, found),
    )


def _is_a_minimum(config: FitConfig, found: Candidates) -> bool:
    """Whether the point minimises the objective on its own terms, so that refining it is sound."""
    if config.method in STEPWISE:
        return config.method != "forward-stagewise" and config.lasso_modification
    return found.relax == 1 and config.max_iter is None


def _converged(
    config: FitConfig,
    trace: ScaledPath,
    residual: float,
    subproblems: list[Subproblem],
    chosen: ScaledPath,
) -> bool:
    if config.method not in STEPWISE:
        attainable = max(
            subproblem.attainable(chosen.b[0, subproblem.output]) for subproblem in subproblems
        )
        return residual <= max(CERTIFIED, config.tol or 0.0, attainable)
    # A count of steps is a proper end, unless an alpha was asked for and not reached.
    if config.method != "lars" or isinstance(config.alphas, int) or config.max_iter is None:
        return True
    return len(trace.alphas) <= config.max_iter or bool(trace.alphas[-1] <= min(config.alphas))


def _on_edge(config: FitConfig, found: Candidates) -> bool:
    if found.curve is None or config.method in STEPWISE or isinstance(config.alphas, int):
        return False
    ends = {min(config.alphas), max(config.alphas)}
    return len(ends) == 2 and found.trace.alphas[found.errors.argmin()] in ends


def _rank(problem: Problem, chosen: ScaledPath) -> tuple[int | None, float | None]:
    """The rank and condition number of the terms."""
    if chosen.spectrum:
        values = chosen.spectrum.values
        return len(values), float(np.sqrt(values[-1] / values[0]))
    if chosen.root is None and isinstance(problem, SparseProblem):
        return None, None
    root = chosen.root or factorise(problem, problem.scaling.varying)
    return len(root.basic), root.condition


def _summary(problem: Problem) -> Summary:
    moments, terms = problem.scaling.moments, problem.terms
    between = moments.correlation[:terms, :terms] if isinstance(problem, GramProblem) else None
    with_target = moments.correlation[-problem.outputs :, :terms].T
    return Summary(moments.weight, problem.scaling.means, moments.deviation, with_target, between)
