"""Choosing one point of one path: by folds, by leaving one out, or by an information criterion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.quadratic import leave_one_out
from solvers.quadratic.path import (
    STEPWISE,
    ScaledPath,
    deferred,
    matching_steps,
    relaxed,
    solve_paths,
    steps,
)
from solvers.quadratic.problem import Problem
from solvers.quadratic.ridge import decompose, has_spectrum
from solvers.quadratic.subproblem import subproblems_of
from solvers.selection import criteria, grids
from solvers.selection.candidates import Candidates, best_of, chained
from solvers.selection.cross_validation import CrossValidator


@dataclass(frozen=True)
class Search:
    whole: Problem
    config: FitConfig
    folds: CrossValidator
    leave_one_out: bool

    def choose(self) -> tuple[Candidates, int]:
        config = self.config
        if config.method in STEPWISE:
            best = self._steps()
        else:
            ratios = config.l1_ratios if config.method == "elastic-net" else (1.0,)
            best = best_of([self._along(ratio) for ratio in ratios])
        if best.curve is None:
            if config.criterion:
                return best, criteria.best_step(self.whole, config, best.trace)
            return best, len(best.trace.alphas) - 1
        point = int(best.errors.argmin())
        if config.rule == "1se":
            ceiling = best.errors[point] + np.nan_to_num(best.curve.se[point])
            point = int((best.errors <= ceiling).argmax())
        return best, point

    def _along(self, l1_ratio: float) -> Candidates:
        config = self.config
        if config.method == "ols":
            return self._at(np.zeros(1), l1_ratio)[0]
        if not isinstance(config.alphas, int):
            alphas = grids.descending(config.alphas)
            found = self._at(alphas, l1_ratio)
            if (allowed := self._allowed(found[0].trace)) == len(alphas):
                return best_of(found)
            if allowed:
                return best_of([own.take(slice(allowed)) for own in found])
            return best_of(self._at(self._last_allowed(None, alphas[0], l1_ratio), l1_ratio))
        span = grids.automatic_range(self.whole, config, l1_ratio)
        found = self._at(grids.grid(*span, config.alphas), l1_ratio)
        for _ in range(grids.MAX_WIDENINGS if found[0].curve else 0):
            best = best_of(found)
            more = grids.widening(best.trace.alphas, best.errors, grids.is_smooth(config, l1_ratio))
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

    def _allowed(self, trace: ScaledPath) -> int:
        """The number of points before the first that has too many features."""
        cap = self.config.max_features
        if cap is not None and (crowded := trace.features > cap).any():
            return int(crowded.argmax())
        return len(trace.alphas)

    def _last_allowed(self, high: float | None, low: float, l1_ratio: float) -> Floats:
        """The alpha, between two, just before the path first has too many features."""
        if high is None:
            high = max(grids.automatic_range(self.whole, self.config, l1_ratio)[0], low)
        for _ in range(5):
            alphas = grids.grid(high, max(low, high * 1e-12), 48)
            allowed = self._allowed(solve_paths([self.whole], self.config, alphas, l1_ratio)[0])
            if not allowed:
                raise Unsolvable("Some features are never penalised to zero. Raise `max_features`.")
            high, low = float(alphas[allowed - 1]), alphas[min(allowed, len(alphas) - 1)]
        return np.array([high])

    def _at(self, alphas: Floats, l1_ratio: float) -> list[Candidates]:
        """One set of candidates for each way to relax."""
        config = self.config
        if self.leave_one_out:
            return [self._leaving_one_out(alphas, l1_ratio)]

        def solve(problems: Sequence[Problem]) -> list[list[ScaledPath]]:
            found = solve_paths(problems, config, alphas, l1_ratio)
            return [
                relaxed(problem, config, own) for problem, own in zip(problems, found, strict=True)
            ]

        found = self.folds.with_whole(solve, screens=not grids.is_smooth(config, l1_ratio))
        pairs = zip(found, config.relax, strict=True)
        return [Candidates(trace, l1_ratio, share, curve) for (trace, curve), share in pairs]

    def _leaving_one_out(self, alphas: Floats, l1_ratio: float) -> Candidates:
        whole = self.whole
        if not has_spectrum(whole):
            raise Unsolvable(
                "This much sparse data rules out exact leave-one-out. Give a number of folds."
            )
        subproblem = subproblems_of(whole, self.config, alphas, l1_ratio)[0]
        strengths = subproblem.strengths[:, 1]
        spectrum = decompose(whole, subproblem.penalty.l2, strengths)
        trace = deferred(alphas, spectrum)
        return Candidates(trace, l1_ratio, curve=leave_one_out.curve(whole, spectrum, strengths))

    def _steps(self) -> Candidates:
        config = self.config
        end = 0.0 if isinstance(config.alphas, int) else min(config.alphas)
        trace = steps(self.whole, config, end)
        if not self.folds.fold_problems.folds:
            return Candidates(trace)
        points = np.arange(len(trace.alphas))

        def solve(problems: Sequence[Problem]) -> list[list[ScaledPath]]:
            return [[matching_steps(own, config, trace.alphas, points)] for own in problems]

        return Candidates(trace, curve=self.folds.curve(solve))
