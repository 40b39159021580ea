"""From problems and alphas to paths, by whichever solver suits the recipe and the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from solvers import active_set, descent, lars, ridge, stepwise
from solvers.arrays import Floats, Indices
from solvers.errors import Unsolvable
from solvers.kernels.quadratic import pulls
from solvers.objective import Lane, Solution, is_bounded, lanes_of, nearest_zero
from solvers.problem import GramProblem, Problem, RowProblem, SparseProblem
from solvers.recipe import Recipe
from solvers.root import Root, factorise
from solvers.working_set import MAX_SLOTS, TooManyTerms

STEPWISE = ("lars", "forward-selection", "forward-stagewise")


@dataclass(frozen=True)
class Trace:
    """A path in the solvers' units, for every output."""

    alphas: Floats
    terms: Indices
    b: Floats  # (points, outputs, len(terms))
    residuals: Floats | None  # None from a direct solver, until someone asks
    spectrum: ridge.Spectrum | None = None
    root: Root | None = None
    size: float | None = None  # the effective number of terms, where the solver found it

    @property
    def is_deferred(self) -> bool:
        return self.b.shape[1] == 0

    @property
    def breadth(self) -> int:
        """The number of terms that the path uses."""
        return self.spectrum.terms if self.spectrum else int(self.b.any(axis=(0, 1)).sum())

    def solved(self, problem: Problem, recipe: Recipe) -> "Trace":
        """With its coefficients, if they were deferred."""
        if not (self.is_deferred and self.spectrum):
            return self
        b = self.spectrum.solve(lanes_of(problem, recipe, self.alphas, 0.0)[0].strengths[:, 1])
        return replace(self, terms=np.arange(problem.terms), b=b)

    def take(self, points: Indices | slice) -> "Trace":
        residuals = None if self.residuals is None else self.residuals[points]
        return replace(self, alphas=self.alphas[points], b=self.b[points], residuals=residuals)

    def on(self, terms: Indices) -> Floats:
        """`b` on more terms than its own."""
        if len(terms) == len(self.terms):
            return self.b
        b = np.zeros((*self.b.shape[:2], len(terms)))
        b[:, :, np.searchsorted(terms, self.terms)] = self.b
        return b

    @property
    def features(self) -> Indices:
        return np.count_nonzero(self.b.any(axis=1), axis=1)


def deferred(alphas: Floats, spectrum: ridge.Spectrum) -> Trace:
    """A ridge path whose coefficients wait until it is known which of them are wanted."""
    return Trace(alphas, np.empty(0, np.intp), np.empty((len(alphas), 0, 0)), None, spectrum)


def traces(
    problems: Sequence[Problem], recipe: Recipe, alphas: Floats, l1_ratio: float
) -> list[Trace]:
    """Each problem at each alpha. Wide problems that share a screen are solved together."""
    lanes = [lanes_of(problem, recipe, alphas, l1_ratio) for problem in problems]
    first = lanes[0][0]
    smooth = not np.count_nonzero(first.strengths[:, 0]) and not is_bounded(first.penalty)
    if smooth and recipe.solver == "auto" and ridge.has_spectrum(first.problem):
        return [_direct(own, alphas) for own in lanes]
    solutions = solve([lane for own in lanes for lane in own], recipe)
    outputs = len(lanes[0])
    return [
        _joined(alphas, solutions[at : at + outputs]) for at in range(0, len(solutions), outputs)
    ]


def solve(lanes: Sequence[Lane], recipe: Recipe) -> list[Solution]:
    if recipe.solver == "lars":
        return [lars.solve(lane, recipe.max_iter, opening(lane)) for lane in lanes]
    if recipe.solver == "auto" and not isinstance(lanes[0].problem, SparseProblem):
        try:
            return active_set.solve(lanes, recipe.max_iter)
        except TooManyTerms:
            pass
    return [descent.solve(lane, recipe) for lane in lanes]


def opening(lane: Lane) -> tuple[Floats, float]:
    """The fit under an infinite l1 penalty, and the strength at which it first changes."""
    penalty, problem = lane.penalty, lane.problem
    b, penalised = nearest_zero(penalty), penalty.l1 > 0
    if not penalised.all():
        lower, upper = np.where(penalised, b, penalty.lower), np.where(penalised, b, penalty.upper)
        pinned = replace(lane.at(0, 0), penalty=penalty._replace(lower=lower, upper=upper))
        b = solve([pinned], Recipe("ols"))[0].spread(problem.terms)[0]
    gradient = lane.linear - problem.product(b[None])[0] if b.any() else lane.linear
    pull = np.empty(problem.terms)
    pulls(pull, gradient, b, penalty, 0.0, 0.0)
    return b, float(np.max(np.abs(pull[penalised]) / penalty.l1[penalised], initial=0.0))


def steps(problem: Problem, recipe: Recipe, end: float) -> Trace:
    """A stepwise method's whole path; for LARS, down to the alpha `end`."""
    lanes = lanes_of(problem, recipe, np.array([end]), 1.0)
    if recipe.method == "lars":
        stops = lars.Stops(recipe.max_iter, recipe.max_features, recipe.lasso_modification)
        paths = [lars.knots(lane, stops, opening(lane)) for lane in lanes]
        if len(paths) > 1:
            alphas = np.unique(np.concatenate([own for own, _ in paths]))[::-1]
            alphas = alphas[alphas >= max(own[-1] for own, _ in paths)]
            points = [(own, alphas) for own, _ in paths]
    else:
        method = (
            stepwise.forward_selection
            if recipe.method == "forward-selection"
            else stepwise.forward_stagewise
        )
        found = (method(lane, recipe) for lane in lanes)
        paths = [(np.minimum.accumulate(own), solution) for own, solution in found]
        count = np.arange(max(len(own) for own, _ in paths))
        alphas = np.max([own[np.minimum(count, len(own) - 1)] for own, _ in paths], axis=0)
        points = [(-np.arange(len(own), dtype=float), -count.astype(float)) for own, _ in paths]
    if len(paths) == 1:
        return _joined(paths[0][0], [paths[0][1]])
    solutions = [
        Solution(
            own.terms,
            lars.between(at, own.b, wanted),
            lars.between(at, own.residuals[:, None], wanted)[:, 0],
        )
        for (_, own), (at, wanted) in zip(paths, points, strict=True)
    ]
    return _joined(alphas, solutions)


def matching_steps(problem: Problem, recipe: Recipe, alphas: Floats, points: Indices) -> Trace:
    """A fold's models that match some points of the whole path: by alpha for LARS, else by step."""
    if recipe.method == "lars":
        own = steps(problem, replace(recipe, max_iter=None, max_features=None), alphas[-1])
        b = lars.between(own.alphas, own.b.reshape(len(own.b), -1), alphas)
        return Trace(alphas, own.terms, b.reshape(len(alphas), *own.b.shape[1:]), None)
    own = steps(problem, replace(recipe, max_iter=max(int(points[-1]), 1), max_features=None), 0.0)
    return own.take(np.minimum(points, len(own.alphas) - 1))


def relaxed(problem: Problem, recipe: Recipe, trace: Trace) -> list[Trace]:
    """The trace for each of the recipe's `relax` shares."""
    if recipe.relax == (1.0,):
        return [trace]
    if np.count_nonzero(trace.b.any(axis=(0, 1))) > MAX_SLOTS:
        raise Unsolvable(
            f"The relaxed lasso refits at most {MAX_SLOTS:,} terms. Use larger alphas."
        )
    lanes = lanes_of(problem, recipe, trace.alphas, 1.0)
    own = [Solution(trace.terms, trace.b[:, lane.output], np.empty(0)) for lane in lanes]
    free = _joined(
        trace.alphas, [active_set.unpenalised(*pair) for pair in zip(lanes, own, strict=True)]
    )
    assert free.residuals is not None
    residuals = np.maximum(free.residuals, 0.0 if trace.residuals is None else trace.residuals)
    blends = (share * trace.b + (1 - share) * free.b for share in recipe.relax)
    return [Trace(trace.alphas, trace.terms, b, residuals) for b in blends]


def _direct(lanes: list[Lane], alphas: Floats) -> Trace:
    """Ridge or least squares, with no iteration."""
    problem, weights, strengths = lanes[0].problem, lanes[0].penalty.l2, lanes[0].strengths[:, 1]
    terms, live = np.arange(problem.terms), problem.scaling.live
    if not strengths.any():
        spectrum = None
        if isinstance(problem, RowProblem):
            spectrum = ridge.quick_spectrum(problem, problem.scaling.stretch**2, 0.0)
        if spectrum is None:
            root = factorise(problem, live)
            b = root.shortest(root.solve(root.rotated.T), problem.scaling.stretch).T
            return Trace(alphas, terms, np.tile(b, (len(alphas), 1, 1)), None, root=root)
    else:
        if len(strengths) == 1 and len(live) and isinstance(problem, GramProblem):
            factor = ridge.factor_penalised(problem, live, strengths[0] * weights[live])
            if factor.is_safe:
                return Trace(
                    alphas, terms, factor.solve(problem.linear)[None], None, size=factor.size
                )
        spectrum = ridge.decompose(problem, weights, strengths)
    return Trace(alphas, terms, spectrum.solve(strengths), None, spectrum)


def _joined(alphas: Floats, solutions: Sequence[Solution]) -> Trace:
    """One trace from one solution an output."""
    parts = [Trace(alphas, own.terms, own.b[:, None], own.residuals) for own in solutions]
    if len(parts) == 1:
        return parts[0]
    terms = np.unique(np.concatenate([part.terms for part in parts]))
    b = np.concatenate([part.on(terms) for part in parts], axis=1)
    return Trace(alphas, terms, b, np.max([own.residuals for own in solutions], axis=0))
