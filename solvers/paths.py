"""From a trace to a path: certified at each point, and in the data's units."""

from dataclasses import replace

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.objective import lanes_of
from solvers.problem import Problem
from solvers.recipe import Recipe
from solvers.results import Path
from solvers.tracing import Trace
from solvers.validation import training_errors


def path_of(problem: Problem, recipe: Recipe, trace: Trace, l1_ratio: float) -> Path:
    residuals = certificates(problem, recipe, trace, l1_ratio)
    used = trace.b.any(axis=(0, 1))
    if not used.all():
        trace = replace(trace, terms=trace.terms[used], b=trace.b[:, :, used])
    coefficients = in_data_units(problem, recipe, trace.terms, trace.b)
    intercepts = problem.scaling.intercepts(trace.terms, coefficients)
    errors = training_errors(problem, trace.terms, trace.b)
    return Path(
        trace.alphas, trace.terms, coefficients, intercepts, errors, residuals, _events(trace)
    )


def certificates(problem: Problem, recipe: Recipe, trace: Trace, l1_ratio: float) -> Floats:
    if trace.residuals is not None:
        return trace.residuals
    b = trace.on(np.arange(problem.terms))
    found = []
    for lane in lanes_of(problem, recipe, trace.alphas, l1_ratio):
        gradients = problem.product(b[:, lane.output])
        found.append(
            lane.residuals(b[:, lane.output], np.subtract(lane.linear, gradients, out=gradients))
        )
    return np.max(found, axis=0)


def in_data_units(problem: Problem, recipe: Recipe, terms: Indices, b: Floats) -> Floats:
    norm = problem.scaling.norm[terms]
    with np.errstate(over="ignore"):
        coefficients = b / norm
        for bounds, keep in ((recipe.lower, np.maximum), (recipe.upper, np.minimum)):
            if bounds is not None:  # A coefficient at its bound equals it, whatever the rounding.
                bound = bounds[terms]
                coefficients = np.where(b == bound * norm, bound, keep(coefficients, bound))
    return coefficients


def _events(trace: Trace) -> tuple[tuple[int, bool], ...]:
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
