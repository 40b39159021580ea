"""Choosing one point of one path: by folds, by leaving one out, or by an information criterion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from solvers import grids, lars, leave_one_out
from solvers.arrays import Floats
from solvers.errors import Unsolvable
from solvers.objective import lanes_of
from solvers.problem import GramProblem, Problem, WideProblem
from solvers.recipe import Progress, Recipe
from solvers.results import Curve
from solvers.ridge import decompose, has_spectrum
from solvers.study import Fold, Study
from solvers.threads import CORES, on_threads
from solvers.tracing import STEPWISE, Trace, deferred, relaxed, steps, traces
from solvers.validation import for_new_rows, mean_squared_errors, training_errors

LANES_TOGETHER = 4  # wide problems that share each screening product


@dataclass(frozen=True)
class Candidates:
    """One path, and its validation error if there was any validation."""

    trace: Trace
    l1_ratio: float = 1.0
    relax: float = 1.0
    curve: Curve | None = None

    def take(self, points: slice) -> "Candidates":
        curve = self.curve and Curve(self.curve.mean[points], self.curve.se[points])
        return replace(self, trace=self.trace.take(points), curve=curve)

    @property
    def errors(self) -> Floats:
        assert self.curve
        return np.where(np.isnan(self.curve.mean), np.inf, self.curve.mean)


@dataclass(frozen=True)
class Search:
    study: Study
    recipe: Recipe
    categories: Sequence[slice]
    leave_one_out: bool
    progress: Progress

    def choose(self) -> tuple[Candidates, int]:
        recipe = self.recipe
        if recipe.method in STEPWISE:
            found = [self._steps()]
        else:
            ratios = recipe.l1_ratios if recipe.method == "elastic-net" else (1.0,)
            found = [self._along(ratio) for ratio in ratios]
        if found[0].curve is None:
            last = len(found[0].trace.alphas) - 1
            return found[0], self._by_criterion(found[0].trace) if recipe.criterion else last
        best = min(found, key=lambda own: own.errors.min())
        assert best.curve
        point = int(best.errors.argmin())
        if recipe.rule == "1se":
            point = int(
                (best.errors <= best.errors[point] + np.nan_to_num(best.curve.se[point])).argmax()
            )
        return best, point

    def _along(self, l1_ratio: float) -> Candidates:
        recipe, whole = self.recipe, self.study.whole
        if recipe.method == "ols":
            return self._at(np.zeros(1), l1_ratio)[0]
        if not isinstance(recipe.alphas, int):
            found = self._at(np.unique(np.array(recipe.alphas, float))[::-1], l1_ratio)
            return self._best(found) or self._within_cap(max(recipe.alphas), l1_ratio)
        alphas = grids.grid(*grids.automatic_range(whole, recipe, l1_ratio), recipe.alphas)
        found = self._at(alphas, l1_ratio)
        for _ in range(grids.MAX_WIDENINGS if found[0].curve else 0):
            best = self._best(found)
            if best is None or len(best.errors) < len(found[0].errors):
                break
            more = grids.widening(best.trace.alphas, best.errors, grids.is_smooth(recipe, l1_ratio))
            if not len(more):
                break
            found = list(map(_chained, found, self._at(more, l1_ratio)))
        return self._best(found) or self._within_cap(alphas[0], l1_ratio)

    def _best(self, found: list[Candidates]) -> Candidates | None:
        """The best way to relax, up to where the path first has too many features."""
        cap = self.recipe.max_features
        if cap is not None and (crowded := found[0].trace.features > cap).any():
            if crowded[0]:
                return None
            found = [own.take(slice(int(crowded.argmax()))) for own in found]
        return min(found, key=lambda own: own.errors.min()) if found[0].curve else found[0]

    def _within_cap(self, low: float, l1_ratio: float) -> Candidates:
        """Raise alpha from `low` to where the path first has too many features."""
        recipe, whole = self.recipe, self.study.whole
        high = max(grids.automatic_range(whole, recipe, l1_ratio)[0], low)
        for _ in range(5):
            alphas = grids.grid(high, max(low, high * 1e-12), 48)
            crowded = traces([whole], recipe, alphas, l1_ratio)[0].features > (
                recipe.max_features or 0
            )
            if crowded[0]:
                raise Unsolvable("Some features are never penalised to zero. Raise `max_features`.")
            first = int(crowded.argmax()) if crowded.any() else len(alphas)
            high, low = alphas[first - 1], alphas[min(first, len(alphas) - 1)]
        return self._at(np.array([high]), l1_ratio)[0]

    def _at(self, alphas: Floats, l1_ratio: float) -> list[Candidates]:
        """One set of candidates for each way to relax."""
        recipe = self.recipe
        if self.leave_one_out:
            return [self._leaving_one_out(alphas, l1_ratio)]

        def solve(problems: Sequence[Problem]) -> list[list[Trace]]:
            found = traces(problems, recipe, alphas, l1_ratio)
            return [
                relaxed(problem, recipe, own) for problem, own in zip(problems, found, strict=True)
            ]

        own, errors = self._validated(solve, with_whole=True)
        return [
            Candidates(trace, l1_ratio, share, _curve(errors[:, at]) if len(errors) else None)
            for at, (trace, share) in enumerate(zip(own, recipe.relax, strict=True))
        ]

    def _leaving_one_out(self, alphas: Floats, l1_ratio: float) -> Candidates:
        whole = self.study.whole
        if not has_spectrum(whole):
            raise Unsolvable(
                "This much sparse data rules out exact leave-one-out. Give a number of folds."
            )
        lane = lanes_of(whole, self.recipe, alphas, l1_ratio)[0]
        strengths = lane.strengths[:, 1]
        spectrum = decompose(whole, lane.penalty.l2, strengths)
        trace = deferred(alphas, spectrum)
        return Candidates(trace, l1_ratio, curve=leave_one_out.curve(whole, spectrum, strengths))

    def _validated(
        self, solve: Callable[[Sequence[Problem]], list[list[Trace]]], with_whole: bool
    ) -> tuple[list[Trace], Floats]:
        """The traces of all the rows, and errors of shape (folds, traces, points)."""
        whole, finished = self.study.whole, count(1)
        tasks: list[Callable[[], Fold] | None] = [
            *([None] if with_whole else []),
            *self.study.folds,
        ]

        def work(group: list[Callable[[], Fold] | None]) -> list:
            folds = [build and build() for build in group]
            solved = solve([fold.problem if fold else whole for fold in folds])
            self.progress(next(finished) / len(groups))
            return [
                [self._errors(fold, trace) for trace in own] if fold else own
                for fold, own in zip(folds, solved, strict=True)
            ]

        size = 1
        if (
            isinstance(whole, WideProblem)
            and self.study.shared
            and not grids.is_smooth(self.recipe, self.recipe.l1_ratios[0])
        ):
            size = min(-(-len(tasks) // CORES), max(LANES_TOGETHER // whole.outputs, 1))
            _ = whole.screen.singles  # Made here, it is made once and on every core.
        groups = [tasks[at : at + size] for at in range(0, len(tasks), size)]
        calls = [partial(work, group) for group in groups]
        small = isinstance(whole, GramProblem) and whole.terms <= 20
        results = [
            own
            for group in ((call() for call in calls) if small else on_threads(calls))
            for own in group
        ]
        return (results[0], np.array(results[1:])) if with_whole else ([], np.array(results))

    def _errors(self, fold: Fold, trace: Trace) -> Floats:
        scaling = fold.problem.scaling
        terms, coefficients = for_new_rows(scaling, self.categories, trace.terms, trace.b)
        return mean_squared_errors(scaling, terms, coefficients, fold.moments, fold.held_out)

    def _steps(self) -> Candidates:
        recipe = self.recipe
        end = 0.0 if isinstance(recipe.alphas, int) else min(recipe.alphas)
        trace = steps(self.study.whole, recipe, end)
        if not self.study.folds:
            return Candidates(trace)
        points = np.arange(len(trace.alphas))

        def solve(problems: Sequence[Problem]) -> list[list[Trace]]:
            return [[matching_steps(own, recipe, trace.alphas, points)] for own in problems]

        return Candidates(trace, curve=_curve(self._validated(solve, with_whole=False)[1][:, 0]))

    def _by_criterion(self, trace: Trace) -> int:
        whole, recipe = self.study.whole, self.recipe
        rows, errors = whole.rows().count, training_errors(whole, trace.terms, trace.b)
        size = np.count_nonzero(trace.b, axis=2).mean(axis=1)
        price = size * (2.0 if recipe.criterion == "aic" else np.log(rows))
        if recipe.method == "lars" and isinstance(whole, GramProblem) and rows > whole.terms + 1:
            # Mallows's form, as Zou, Hastie and Tibshirani give it, with the noise from OLS.
            full = traces([whole], Recipe("ols"), np.zeros(1), 1.0)[0]
            assert full.root
            noise = training_errors(whole, full.terms, full.b)[0] / (
                rows - len(full.root.basic) - recipe.intercept
            )
            return int(np.argmin(errors + price * noise))
        # Near interpolation the likelihood grows without bound, so half the rows is the most.
        scores = rows * np.log(np.maximum(errors, max(errors[0] * 1e-24, 1e-300))) + price
        return int(
            np.argmin(np.where((size > rows / 2) & (whole.terms + 1 >= rows), np.inf, scores))
        )


def matching_steps(problem: Problem, recipe: Recipe, alphas: Floats, points: np.ndarray) -> Trace:
    """A fold's models that match some points of the whole path: by alpha for LARS, else by step."""
    if recipe.method == "lars":
        own = steps(problem, replace(recipe, max_iter=None, max_features=None), alphas[-1])
        b = lars.between(own.alphas, own.b.reshape(len(own.b), -1), alphas)
        return Trace(alphas, own.terms, b.reshape(len(alphas), *own.b.shape[1:]), None)
    own = steps(problem, replace(recipe, max_iter=max(int(points[-1]), 1), max_features=None), 0.0)
    return own.take(np.minimum(points, len(own.alphas) - 1))


def _curve(errors: Floats) -> Curve:
    """From one row of errors a fold."""
    mean = errors.mean(axis=0)
    unit = np.where(mean > 0, mean, 1.0)  # Squaring an error could overflow.
    spread = np.sqrt(np.square((errors - mean) / unit).sum(axis=0) / max(len(errors) - 1, 1))
    return Curve(mean, spread * unit / np.sqrt(len(errors)))


def _chained(a: Candidates, b: Candidates) -> Candidates:
    """Two stretches of one path, in descending order. `b` is the newer."""
    spectrum = b.trace.spectrum if b.trace.alphas[0] < a.trace.alphas[0] else a.trace.spectrum
    both = sorted([a, b], key=lambda own: -own.trace.alphas[0])
    parts, curves = [own.trace for own in both], [own.curve for own in both if own.curve]
    terms = np.union1d(a.trace.terms, b.trace.terms)
    known = [part.residuals for part in parts if part.residuals is not None]
    trace = Trace(
        np.concatenate([part.alphas for part in parts]),
        terms,
        np.concatenate([part.on(terms) for part in parts]),
        np.concatenate(known) if known else None,
        spectrum,
    )
    curve = Curve(
        np.concatenate([own.mean for own in curves]), np.concatenate([own.se for own in curves])
    )
    return replace(a, trace=trace, curve=curve)
