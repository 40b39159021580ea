"""From a trace to a path: certified at each point, and in the data's units."""

from dataclasses import replace

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.config import FitConfig
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.problem import Problem
from solvers.quadratic.squared_errors import training_errors
from solvers.quadratic.subproblem import subproblems_of
from solvers.results import Path


def path_of(problem: Problem, config: FitConfig, trace: ScaledPath, l1_ratio: float) -> Path:
    residuals = certificates(problem, config, trace, l1_ratio)
    used = trace.b.any(axis=(0, 1))
    if not used.all():
        trace = replace(trace, terms=trace.terms[used], b=trace.b[:, :, used])
    coefficients = in_data_units(problem, config, trace.terms, trace.b)
    intercepts = problem.scaling.intercepts(trace.terms, coefficients)
    errors = training_errors(problem, trace.terms, trace.b)
    return Path(
        trace.alphas, trace.terms, coefficients, intercepts, errors, residuals, _events(trace)
    )


def certificates(problem: Problem, config: FitConfig, trace: ScaledPath, l1_ratio: float) -> Floats:
    if trace.kkt_residuals is not None:
        return trace.kkt_residuals
    b = trace.on(np.arange(problem.terms))
    found = []
    for subproblem in subproblems_of(problem, config, trace.alphas, l1_ratio):
        gradients = problem.product(b[:, subproblem.output])
        found.append(
            subproblem.kkt_residuals(
                b[:, subproblem.output], np.subtract(subproblem.linear, gradients, out=gradients)
            )
        )
    return np.max(found, axis=0)


def in_data_units(problem: Problem, config: FitConfig, terms: Indices, b: Floats) -> Floats:
    norm = problem.scaling.norm[terms]
    with np.errstate(over="ignore"):
        coefficients = b / norm
        for bounds, keep in ((config.lower, np.maximum), (config.upper, np.minimum)):
            if bounds is not None:  # A coefficient at its bound equals it, whatever the rounding.
                bound = bounds[terms]
                coefficients = np.where(b == bound * norm, bound, keep(coefficients, bound))
    return coefficients


def _events(trace: ScaledPath) -> tuple[tuple[int, bool], ...]:
    """Between two points, terms enter in the order of the size that they reach, and then drop."""
    sizes = np.abs(trace.b[:, 0]) if trace.b.shape[1] == 1 else np.abs(trace.b).max(axis=1)
    active = sizes > 0
    changed = active.copy()
    changed[1:] ^= active[:-1]
    points, places = np.divmod(np.flatnonzero(changed), max(active.shape[1], 1))
    size = sizes[points, places]
    # Rounded, so that tied terms stay in the order of the columns.
    order = np.lexsort((-(size / size.max(initial=1e-300)).astype(np.float32), points))
    return tuple(zip(trace.terms[places[order]].tolist(), (size[order] > 0).tolist(), strict=True))
