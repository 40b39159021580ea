"""From a chosen point to a finished fit: polished, certified and in the data's units."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import Floats, Indices
from solvers.errors import Unsolvable
from solvers.objective import CERTIFIED, Lane, is_bounded, lanes_of
from solvers.problem import GramProblem, Problem, SparseProblem
from solvers.recipe import Recipe
from solvers.refinement import refine
from solvers.results import Fit, Path, Summary
from solvers.root import Root, factorise
from solvers.selection import Candidates, training_errors
from solvers.tracing import STEPWISE, Trace

ALWAYS_REFINED = 2000  # cells: so few that refinement costs next to nothing
WELL_CONDITIONED = 300.0  # of the terms: a solve with their Gram matrix keeps eleven digits
MAX_FACTORED = 3000  # terms


def finish(problem: Problem, recipe: Recipe, found: Candidates, point: int) -> Fit:
    trace, scaling = found.trace, problem.scaling
    stepwise = recipe.method in STEPWISE
    alpha = (
        float(trace.alphas[point]) if recipe.method in ("ridge", "elastic-net", "lars") else None
    )
    lanes = lanes_of(problem, recipe, np.array([alpha or 0.0]), found.l1_ratio)
    everything = np.arange(problem.terms)
    b = trace.take(slice(point, point + 1)).on(everything)[0]
    coefficients = in_data_units(problem, recipe, everything, b)
    intercepts = scaling.intercepts(everything, coefficients)
    minimises = (
        found.relax == 1 and recipe.method != "forward-stagewise" and recipe.lasso_modification
    )
    sizes, root, polished = [], trace.root, False
    for lane, own in zip(lanes, b, strict=True):
        free = _free_terms(lane, own, trace)
        size, doubtful = _size_and_doubt(lane, free, trace, found.relax)
        sizes.append(size)
        if (
            recipe.method == "ols"
            and trace.spectrum is None
            and not isinstance(problem, SparseProblem)
        ):
            root = root or factorise(problem, scaling.live)
        if doubtful and minimises and (stepwise or recipe.max_iter is None):
            better = _polished(
                lane, trace.root or factorise(problem, free), own, trace.root is not None
            )
            if better:
                coefficients[lane.output], intercepts[lane.output] = better
                polished = True
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise Unsolvable(
            "A coefficient is too large to represent. Rescale the target or the features."
        )

    path = path_of(problem, recipe, trace, found.l1_ratio) if stepwise or found.curve else None
    if (trace.residuals is None and path is None) or (polished and not stepwise):
        final = Trace(np.array([alpha or 0.0]), everything, coefficients[None] * scaling.norm, None)
        residual = float(certificates(problem, recipe, final, found.l1_ratio)[0])
    else:
        residual = float((path.kkt_residuals if path else trace.residuals)[point])  # type: ignore[index]
    if path and polished:
        path.coefficients[point], path.intercepts[point] = coefficients[:, path.terms], intercepts
    if stepwise:
        converged = (
            isinstance(recipe.alphas, int)
            or recipe.max_iter is None
            or len(trace.alphas) <= recipe.max_iter
            or trace.alphas[-1] <= min(recipe.alphas)
        )
    else:
        allowed = max(CERTIFIED, recipe.tol or 0.0, *(lane.attainable(b) for lane in lanes))
        converged = residual <= allowed
    fit = Fit(
        coefficients,
        intercepts,
        alpha,
        found.l1_ratio,
        found.relax,
        residual,
        bool(converged),
        float(np.mean(sizes)) + recipe.intercept,
        _summary(problem),
        path=path,
        selected=point if path else None,
        curve=found.curve,
    )
    if recipe.method == "ols" and root:
        return replace(fit, rank=len(root.basic), condition=root.condition)
    if recipe.method == "ols" and trace.spectrum:
        values = trace.spectrum.values
        return replace(fit, rank=len(values), condition=float(np.sqrt(values[-1] / values[0])))
    listed = not stepwise and not isinstance(recipe.alphas, int) and len(trace.alphas) > 1
    return replace(
        fit,
        on_edge=listed
        and int(found.errors.argmin() if found.curve else 1) in (0, len(recipe.alphas) - 1),
    )  # type: ignore[arg-type]


def path_of(problem: Problem, recipe: Recipe, trace: Trace, l1_ratio: float) -> Path:
    residuals = certificates(problem, recipe, trace, l1_ratio)
    used = trace.b.any(axis=(0, 1))
    if not used.all():
        trace = replace(trace, terms=trace.terms[used], b=trace.b[:, :, used])
    coefficients = in_data_units(problem, recipe, trace.terms, trace.b)
    intercepts = problem.scaling.intercepts(trace.terms, coefficients)
    errors = training_errors(problem, trace)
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


def _free_terms(lane: Lane, b: Floats, trace: Trace) -> Indices:
    """Those at neither a bound nor the l1 penalty's kink."""
    live, penalty = lane.problem.scaling.live, lane.penalty
    if trace.root or trace.spectrum:
        return live
    b = b[live]
    return live[(b != 0) & (b > penalty.lower[live]) & (b < penalty.upper[live])]


def _size_and_doubt(lane: Lane, free: Indices, trace: Trace, relax: float) -> tuple[float, bool]:
    """The effective number of terms, and whether the solve on them may have lost digits."""
    problem, strength = lane.problem, lane.strengths[0, 1]
    if trace.root:
        cells = problem.rows().count * len(free)
        return len(
            trace.root.basic
        ), trace.root.condition > WELL_CONDITIONED or cells <= ALWAYS_REFINED
    if trace.spectrum:
        doubt = trace.spectrum.from_root and len(free) <= min(MAX_FACTORED, problem.rows().count)
        return trace.spectrum.degrees_of_freedom(strength), doubt
    ridge = strength * lane.penalty.l2[free]
    if not len(free) or len(free) > MAX_FACTORED:
        # Exact with no ridge; with one, what uncorrelated terms would have.
        return min(float(np.sum(1 / (1 + ridge))), problem.rows().count - 1), False
    gram = problem.gram(free)
    gram.flat[:: len(free) + 1] += ridge
    upper, order, rank, _ = lapack.dpstrf(gram.T, tol=1e-15, overwrite_a=True)
    size, pivots = float(rank), np.diagonal(upper)[:rank] ** 2 / (1 + ridge[order[:rank] - 1])
    if ridge.any():
        inverse = np.triu(lapack.dtrtri(upper[:rank, :rank])[0])
        size -= relax * float(np.einsum("ij,ij,i", inverse, inverse, ridge[order[:rank] - 1]))
    return size, not isinstance(problem, SparseProblem) and (
        rank < len(free) or pivots.min() < 1e-6
    )


def _polished(lane: Lane, root: Root, b: Floats, is_ols: bool) -> tuple[Floats, float] | None:
    """Refined coefficients and intercept, unless refining would change which terms are free."""
    scaling, penalty = lane.problem.scaling, lane.penalty
    if len(root.dependent):
        if not is_ols:
            return None
        b = np.zeros(len(b))
        b[root.basic] = root.solve(root.rotated[lane.output])
    coefficients, intercept = refine(lane, root, b)
    new = coefficients * scaling.norm
    if len(root.dependent):
        shortest = root.shortest(new[root.basic, None], scaling.stretch)[:, 0] / scaling.norm
        tied = np.concatenate([root.basic[root.null.any(axis=1)], root.dependent])
        intercept -= scaling.intercept * scaling.means[tied] @ (shortest - coefficients)[tied]
        coefficients[tied] = shortest[tied]
    crossed = (lane.strengths[0, 0] * penalty.l1 > 0) & (np.sign(new) != np.sign(b))
    outside = is_bounded(penalty) and ((new < penalty.lower) | (new > penalty.upper)).any()
    return None if crossed.any() or outside else (coefficients, intercept)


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


def _summary(problem: Problem) -> Summary:
    moments, terms = problem.scaling.moments, problem.terms
    between = moments.correlation[:terms, :terms] if isinstance(problem, GramProblem) else None
    with_target = moments.correlation[-problem.outputs :, :terms].T
    return Summary(moments.weight, problem.scaling.means, moments.deviation, with_target, between)
