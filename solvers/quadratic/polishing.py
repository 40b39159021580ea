"""Counts a chosen point's effective terms, and refines it where digits may have been lost."""

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.problem import SparseProblem
from solvers.quadratic.rank_revealing import factorise
from solvers.quadratic.refinement import refine
from solvers.quadratic.ridge import factor_penalised
from solvers.quadratic.subproblem import Subproblem, is_bounded

ALWAYS_REFINED = 2000  # cells: so few that refinement costs next to nothing
WELL_CONDITIONED = 300.0  # of the terms: a solve with their Gram matrix keeps eleven digits
MAX_FACTORED = 3000  # terms


def size_and_doubt(subproblem: Subproblem, path: ScaledPath, relax: float) -> tuple[float, bool]:
    """The effective number of terms, and whether the solve on them may have lost digits."""
    problem, strength, free = (
        subproblem.problem,
        subproblem.strengths[0, 1],
        _free_terms(subproblem, path),
    )
    if path.size is not None:
        return path.size, False
    if path.factor:
        few = problem.rows().count * len(free) <= ALWAYS_REFINED
        return len(path.factor.basic), few or path.factor.condition > WELL_CONDITIONED
    if path.spectrum:
        doubt = path.spectrum.from_factor and len(free) <= min(MAX_FACTORED, problem.rows().count)
        return path.spectrum.degrees_of_freedom(strength), doubt
    ridge = strength * subproblem.penalty.l2[free]
    if not len(free) or len(free) > MAX_FACTORED:
        # Exact with no ridge; with one, what uncorrelated terms would have.
        return min(float(np.sum(1 / (1 + ridge))), problem.rows().count - 1), False
    factor = factor_penalised(problem, free, ridge)
    size = relax * factor.size + (1 - relax) * len(factor.terms)
    return size, not (factor.is_safe or isinstance(problem, SparseProblem))


def polished(subproblem: Subproblem, path: ScaledPath) -> tuple[Floats, float] | None:
    """Refined coefficients and intercept, unless refining would change which terms are free."""
    scaling, penalty, b = (
        subproblem.problem.scaling,
        subproblem.penalty,
        path.b[0, subproblem.output],
    )
    factor = path.factor or factorise(subproblem.problem, _free_terms(subproblem, path))
    if len(factor.dependent):
        if not path.factor:
            return None
        b = np.zeros(len(b))
        b[factor.basic] = factor.solve(factor.rotated[subproblem.output])
    coefficients, intercept = refine(subproblem, factor, b)
    new = coefficients * scaling.norm
    if len(factor.dependent):
        shortest = factor.shortest(new[factor.basic, None], scaling.penalty_scale)[:, 0]
        shortest /= scaling.norm
        tied = np.concatenate([factor.basic[factor.null.any(axis=1)], factor.dependent])
        intercept -= scaling.intercept * scaling.means[tied] @ (shortest - coefficients)[tied]
        coefficients[tied] = shortest[tied]
    crossed = (subproblem.strengths[0, 0] * penalty.l1 > 0) & (np.sign(new) != np.sign(b))
    outside = is_bounded(penalty) and ((new < penalty.lower) | (new > penalty.upper)).any()
    return None if crossed.any() or outside else (coefficients, intercept)


def _free_terms(subproblem: Subproblem, path: ScaledPath) -> Indices:
    """Gives the terms that are at neither a bound nor the l1 penalty's kink."""
    varying, penalty = subproblem.problem.scaling.varying, subproblem.penalty
    if path.factor or path.spectrum:
        return varying
    b = path.b[0, subproblem.output, varying]
    return varying[(b != 0) & (b > penalty.lower[varying]) & (b < penalty.upper[varying])]
