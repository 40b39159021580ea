"""Solves least-squares paths, by whichever solver suits the config and the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.kernels.quadratic import kkt_violations
from solvers.quadratic import active_set, coordinate_descent, lars, ridge, stepwise
from solvers.quadratic.problem import GramProblem, Problem, RowProblem, SparseProblem
from solvers.quadratic.rank_revealing import RankRevealingFactor, factorise
from solvers.quadratic.subproblem import (
    Solution,
    Subproblem,
    is_bounded,
    nearest_zero,
    subproblems_of,
)
from solvers.quadratic.working_set import MAX_SLOTS, TooManyTerms


@dataclass(frozen=True)
class ScaledPath:
    """A path in the solvers' units, for every output."""

    alphas: Floats
    terms: Indices
    b: Floats  # (points, outputs, len(terms))
    kkt_residuals: Floats | None  # None from a direct solver, until someone asks
    spectrum: ridge.Spectrum | None = None
    factor: RankRevealingFactor | None = None
    size: float | None = None  # the effective number of terms, where the solver found it
    intercepts: Floats | None = None  # (points, outputs) at the terms' centre; None for their means

    @property
    def is_deferred(self) -> bool:
        return self.b.shape[1] == 0

    @property
    def breadth(self) -> int:
        """The number of terms that the path uses."""
        return self.spectrum.terms if self.spectrum else int(self.b.any(axis=(0, 1)).sum())

    def solved(self, problem: Problem, config: FitConfig) -> "ScaledPath":
        """Gives the path with its coefficients, working them out if they were deferred."""
        if not (self.is_deferred and self.spectrum):
            return self
        b = self.spectrum.solve(
            subproblems_of(problem, config, self.alphas, 0.0)[0].strengths[:, 1]
        )
        return replace(self, terms=np.arange(problem.terms), b=b)

    def take(self, points: Indices | slice) -> "ScaledPath":
        residuals, intercepts = (
            None if values is None else values[points]
            for values in (self.kkt_residuals, self.intercepts)
        )
        alphas, b = self.alphas[points], self.b[points]
        return replace(self, alphas=alphas, b=b, kkt_residuals=residuals, intercepts=intercepts)

    def on(self, terms: Indices) -> Floats:
        """Spreads `b` over a larger set of terms, with zeros for the others."""
        if len(terms) == len(self.terms):
            return self.b
        b = np.zeros((*self.b.shape[:2], len(terms)))
        b[:, :, np.searchsorted(terms, self.terms)] = self.b
        return b

    @property
    def features(self) -> Indices:
        return np.count_nonzero(self.b.any(axis=1), axis=1)


def deferred(alphas: Floats, spectrum: ridge.Spectrum) -> ScaledPath:
    """A ridge path whose coefficients wait until it is known which of them are wanted."""
    return ScaledPath(alphas, np.empty(0, np.intp), np.empty((len(alphas), 0, 0)), None, spectrum)


def solve_paths(
    problems: Sequence[Problem], config: FitConfig, alphas: Floats, l1_ratio: float
) -> list[ScaledPath]:
    """Each problem at each alpha. Wide problems that share a screen are solved together."""
    subproblems = [subproblems_of(problem, config, alphas, l1_ratio) for problem in problems]
    first = subproblems[0][0]
    smooth = not np.count_nonzero(first.strengths[:, 0]) and not is_bounded(first.penalty)
    if smooth and config.solver == "auto" and ridge.has_spectrum(first.problem):
        return [_direct(by_output, alphas) for by_output in subproblems]
    solutions = solve([subproblem for by_output in subproblems for subproblem in by_output], config)
    outputs = len(subproblems[0])
    return [
        joined(alphas, solutions[at : at + outputs]) for at in range(0, len(solutions), outputs)
    ]


def solve(subproblems: Sequence[Subproblem], config: FitConfig) -> list[Solution]:
    if config.solver == "lars":
        return [
            lars.solve(subproblem, config.max_iter, alpha_max(subproblem))
            for subproblem in subproblems
        ]
    if config.solver == "auto" and not isinstance(subproblems[0].problem, SparseProblem):
        try:
            return active_set.solve(subproblems, config.max_iter)
        except TooManyTerms:
            pass
    return [coordinate_descent.solve(subproblem, config) for subproblem in subproblems]


def alpha_max(subproblem: Subproblem) -> tuple[Floats, float]:
    """The fit under an infinite l1 penalty, and the strength at which it first changes."""
    penalty, problem = subproblem.penalty, subproblem.problem
    b, penalised = nearest_zero(penalty), penalty.l1 > 0
    if not penalised.all():
        lower, upper = np.where(penalised, b, penalty.lower), np.where(penalised, b, penalty.upper)
        pinned = replace(subproblem.at(0, 0), penalty=penalty._replace(lower=lower, upper=upper))
        b = solve([pinned], FitConfig("ols"))[0].spread(problem.terms)[0]
    gradient = subproblem.linear - problem.product(b[None])[0] if b.any() else subproblem.linear
    violations = np.empty(problem.terms)
    kkt_violations(violations, gradient, b, penalty, 0.0, 0.0)
    return b, float(np.max(np.abs(violations[penalised]) / penalty.l1[penalised], initial=0.0))


def steps(problem: Problem, config: FitConfig, end: float) -> ScaledPath:
    """A stepwise method's whole path; for LARS, down to the alpha `end`."""
    subproblems = subproblems_of(problem, config, np.array([end]), 1.0)
    if config.method == "lars":
        stops = lars.Stops(config.max_iter, config.max_features, config.lasso_modification)
        paths = [lars.knots(subproblem, stops, alpha_max(subproblem)) for subproblem in subproblems]
        if len(paths) > 1:
            alphas = np.unique(np.concatenate([knots for knots, _ in paths]))[::-1]
            alphas = alphas[alphas >= max(knots[-1] for knots, _ in paths)]
            points = [(knots, alphas) for knots, _ in paths]
    else:
        method = (
            stepwise.forward_selection
            if config.method == "forward-selection"
            else stepwise.forward_stagewise
        )
        found = (method(subproblem, config) for subproblem in subproblems)
        paths = [(np.minimum.accumulate(knots), solution) for knots, solution in found]
        count = np.arange(max(len(knots) for knots, _ in paths))
        alphas = np.max([knots[np.minimum(count, len(knots) - 1)] for knots, _ in paths], axis=0)
        points = [(-np.arange(len(knots), dtype=float), -count.astype(float)) for knots, _ in paths]
    if len(paths) == 1:
        return joined(paths[0][0], [paths[0][1]])
    solutions = [
        Solution(
            solution.terms,
            lars.between(at, solution.b, wanted),
            lars.between(at, solution.kkt_residuals[:, None], wanted)[:, 0],
        )
        for (_, solution), (at, wanted) in zip(paths, points, strict=True)
    ]
    return joined(alphas, solutions)


def relaxed(problem: Problem, config: FitConfig, path: ScaledPath) -> list[ScaledPath]:
    """Gives one path for each of the config's `relax` shares."""
    if config.relax == (1.0,):
        return [path]
    if np.count_nonzero(path.b.any(axis=(0, 1))) > MAX_SLOTS:
        raise Unsolvable(
            f"The relaxed lasso refits at most {MAX_SLOTS:,} terms. Use larger alphas."
        )
    subproblems = subproblems_of(problem, config, path.alphas, 1.0)
    penalised = [
        Solution(path.terms, path.b[:, subproblem.output], np.empty(0))
        for subproblem in subproblems
    ]
    free = joined(
        path.alphas,
        [active_set.unpenalised(*pair) for pair in zip(subproblems, penalised, strict=True)],
    )
    assert free.kkt_residuals is not None
    residuals = np.maximum(
        free.kkt_residuals, 0.0 if path.kkt_residuals is None else path.kkt_residuals
    )
    blends = (share * path.b + (1 - share) * free.b for share in config.relax)
    return [ScaledPath(path.alphas, path.terms, b, residuals) for b in blends]


def _direct(subproblems: list[Subproblem], alphas: Floats) -> ScaledPath:
    """Solves ridge or least squares with no iteration."""
    problem, weights, strengths = (
        subproblems[0].problem,
        subproblems[0].penalty.l2,
        subproblems[0].strengths[:, 1],
    )
    terms, varying = np.arange(problem.terms), problem.scaling.varying
    if not strengths.any():
        spectrum = None
        if isinstance(problem, RowProblem):
            spectrum = ridge.quick_spectrum(problem, problem.scaling.penalty_scale**2, 0.0)
        if spectrum is None:
            factor = factorise(problem, varying)
            b = factor.shortest(factor.solve(factor.rotated.T), problem.scaling.penalty_scale).T
            return ScaledPath(alphas, terms, np.tile(b, (len(alphas), 1, 1)), None, factor=factor)
    else:
        if len(strengths) == 1 and len(varying) and isinstance(problem, GramProblem):
            penalised = ridge.factor_penalised(problem, varying, strengths[0] * weights[varying])
            if penalised.is_safe:
                return ScaledPath(
                    alphas, terms, penalised.solve(problem.linear)[None], None, size=penalised.size
                )
        spectrum = ridge.decompose(problem, weights, strengths)
    return ScaledPath(alphas, terms, spectrum.solve(strengths), None, spectrum)


def joined(alphas: Floats, solutions: Sequence[Solution]) -> ScaledPath:
    """Joins the outputs' solutions into one path."""
    parts = [
        ScaledPath(alphas, each.terms, each.b[:, None], each.kkt_residuals) for each in solutions
    ]
    if len(parts) == 1:
        return parts[0]
    terms = np.unique(np.concatenate([part.terms for part in parts]))
    b = np.concatenate([part.on(terms) for part in parts], axis=1)
    return ScaledPath(alphas, terms, b, np.max([each.kkt_residuals for each in solutions], axis=0))
