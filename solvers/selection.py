"""Choosing one point of one path: by folds, by leaving one out, or by an information criterion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers import criteria, grids, leave_one_out
from solvers.arrays import Floats
from solvers.candidates import Candidates, best_of, chained
from solvers.cross_validation import CrossValidator
from solvers.errors import Unsolvable
from solvers.objective import lanes_of
from solvers.problem import Problem
from solvers.recipe import Recipe
from solvers.ridge import decompose, has_spectrum
from solvers.tracing import STEPWISE, Trace, deferred, matching_steps, relaxed, steps, traces


@dataclass(frozen=True)
class Search:
    whole: Problem
    recipe: Recipe
    folds: CrossValidator
    leave_one_out: bool

    def choose(self) -> tuple[Candidates, int]:
        recipe = self.recipe
        if recipe.method in STEPWISE:
            best = self._steps()
        else:
            ratios = recipe.l1_ratios if recipe.method == "elastic-net" else (1.0,)
            best = best_of([self._along(ratio) for ratio in ratios])
        if best.curve is None:
            if recipe.criterion:
                return best, criteria.best_step(self.whole, recipe, best.trace)
            return best, len(best.trace.alphas) - 1
        point = int(best.errors.argmin())
        if recipe.rule == "1se":
            ceiling = best.errors[point] + np.nan_to_num(best.curve.se[point])
            point = int((best.errors <= ceiling).argmax())
        return best, point

    def _along(self, l1_ratio: float) -> Candidates:
        recipe = self.recipe
        if recipe.method == "ols":
            return self._at(np.zeros(1), l1_ratio)[0]
        if not isinstance(recipe.alphas, int):
            alphas = grids.descending(recipe.alphas)
            found = self._at(alphas, l1_ratio)
            if (allowed := self._allowed(found[0].trace)) == len(alphas):
                return best_of(found)
            if allowed:
                return best_of([own.take(slice(allowed)) for own in found])
            return best_of(self._at(self._last_allowed(None, alphas[0], l1_ratio), l1_ratio))
        span = grids.automatic_range(self.whole, recipe, l1_ratio)
        found = self._at(grids.grid(*span, recipe.alphas), l1_ratio)
        for _ in range(grids.MAX_WIDENINGS if found[0].curve else 0):
            best = best_of(found)
            more = grids.widening(best.trace.alphas, best.errors, grids.is_smooth(recipe, l1_ratio))
            if not len(more) or self._allowed(best.trace) < len(best.errors):
                break
            found = list(map(chained, found, self._at(more, l1_ratio)))
        alphas, allowed = found[0].trace.alphas, self._allowed(found[0].trace)
        if allowed == len(alphas):
            return best_of(found)
        # Several features can enter between two alphas, so the grid ends where the cap is reached.
        last = self._last_allowed(
            alphas[allowed - 1] if allowed else None, alphas[allowed], l1_ratio
        )
        kept = [own.take(slice(np.count_nonzero(alphas[:allowed] > last))) for own in found]
        end = self._at(last, l1_ratio)
        return best_of(
            list(map(chained, kept, end)) if len(kept[0].trace.alphas) and end[0].curve else end
        )

    def _allowed(self, trace: Trace) -> int:
        """The number of points before the first that has too many features."""
        cap = self.recipe.max_features
        if cap is not None and (crowded := trace.features > cap).any():
            return int(crowded.argmax())
        return len(trace.alphas)

    def _last_allowed(self, high: float | None, low: float, l1_ratio: float) -> Floats:
        """The alpha, between two, just before the path first has too many features."""
        if high is None:
            high = max(grids.automatic_range(self.whole, self.recipe, l1_ratio)[0], low)
        for _ in range(5):
            alphas = grids.grid(high, max(low, high * 1e-12), 48)
            allowed = self._allowed(traces([self.whole], self.recipe, alphas, l1_ratio)[0])
            if not allowed:
                raise Unsolvable("Some features are never penalised to zero. Raise `max_features`.")
            high, low = float(alphas[allowed - 1]), alphas[min(allowed, len(alphas) - 1)]
        return np.array([high])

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

        found = self.folds.with_whole(solve, screens=not grids.is_smooth(recipe, l1_ratio))
        pairs = zip(found, recipe.relax, strict=True)
        return [Candidates(trace, l1_ratio, share, curve) for (trace, curve), share in pairs]

    def _leaving_one_out(self, alphas: Floats, l1_ratio: float) -> Candidates:
        whole = self.whole
        if not has_spectrum(whole):
            raise Unsolvable(
                "This much sparse data rules out exact leave-one-out. Give a number of folds."
            )
        lane = lanes_of(whole, self.recipe, alphas, l1_ratio)[0]
        strengths = lane.strengths[:, 1]
        spectrum = decompose(whole, lane.penalty.l2, strengths)
        trace = deferred(alphas, spectrum)
        return Candidates(trace, l1_ratio, curve=leave_one_out.curve(whole, spectrum, strengths))

    def _steps(self) -> Candidates:
        recipe = self.recipe
        end = 0.0 if isinstance(recipe.alphas, int) else min(recipe.alphas)
        trace = steps(self.whole, recipe, end)
        if not self.folds.study.folds:
            return Candidates(trace)
        points = np.arange(len(trace.alphas))

        def solve(problems: Sequence[Problem]) -> list[list[Trace]]:
            return [[matching_steps(own, recipe, trace.alphas, points)] for own in problems]

        return Candidates(trace, curve=self.folds.curve(solve))
