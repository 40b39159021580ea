"""Choosing one point of one path: by folds, by leaving one out, or by an information criterion."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.objectives.objective import Objective
from solvers.objectives.stepwise import Stepwise
from solvers.quadratic.path import ScaledPath
from solvers.results import Points
from solvers.selection import grids
from solvers.selection.candidates import Candidates, best_of, chained
from solvers.selection.cross_validation import CrossValidator


@dataclass(frozen=True)
class Search:
    objective: Objective
    config: FitConfig
    validator: CrossValidator
    leave_one_out: bool

    def choose(self) -> tuple[Candidates, int]:
        objective, config = self.objective, self.config
        if isinstance(objective, Stepwise):
            best = self._steps(objective)
            if best.curve is None and config.criterion:
                return best, objective.best_by_criterion(best.path)
        else:
            ratios = config.l1_ratios if config.method == "elastic-net" else (1.0,)
            best = best_of([self._along(ratio) for ratio in ratios])
        if best.curve is None:
            return best, len(best.path.alphas) - 1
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
            if (allowed := self._allowed(found[0].path)) == len(alphas):
                return best_of(found)
            if allowed:
                return best_of([candidates.take(slice(allowed)) for candidates in found])
            return best_of(self._at(self._last_allowed(None, alphas[0], l1_ratio), l1_ratio))
        found = self._at(grids.grid(*self.objective.alpha_range(l1_ratio), config.alphas), l1_ratio)
        for _ in range(grids.MAX_WIDENINGS if found[0].curve else 0):
            best = best_of(found)
            more = grids.widening(best.path.alphas, best.errors, config.is_smooth(l1_ratio))
            if not len(more) or self._allowed(best.path) < len(best.errors):
                break
            found = list(map(chained, found, self._at(more, l1_ratio)))
        alphas, allowed = found[0].path.alphas, self._allowed(found[0].path)
        if allowed == len(alphas):
            return best_of(found)
        # Several features can enter between two alphas, so the grid ends where the cap is reached.
        last = self._last_allowed(
            alphas[allowed - 1] if allowed else None, alphas[allowed], l1_ratio
        )
        before = np.count_nonzero(alphas[:allowed] > last)
        kept, end = [each.take(slice(before)) for each in found], self._at(last, l1_ratio)
        return best_of(list(map(chained, kept, end)) if before and end[0].curve else end)

    def _allowed(self, path: ScaledPath) -> int:
        """The number of points before the first that has too many features."""
        cap = self.config.max_features
        if cap is not None and (crowded := path.features > cap).any():
            return int(crowded.argmax())
        return len(path.alphas)

    def _last_allowed(self, high: float | None, low: float, l1_ratio: float) -> Floats:
        """The alpha, between two, just before the path first has too many features."""
        if high is None:
            high = max(self.objective.alpha_range(l1_ratio)[0], low)
        for _ in range(5):
            alphas = grids.grid(high, max(low, high * 1e-12), 48)
            allowed = self._allowed(self.objective.path(Points(alphas, l1_ratio))[0])
            if not allowed:
                raise Unsolvable("Some features are never penalised to zero. Raise `max_features`.")
            high, low = float(alphas[allowed - 1]), alphas[min(allowed, len(alphas) - 1)]
        return np.array([high])

    def _at(self, alphas: Floats, l1_ratio: float) -> list[Candidates]:
        """One set of candidates for each way to relax."""
        points = Points(alphas, l1_ratio)
        if self.leave_one_out:
            path, curve = self.objective.leave_one_out(points)
            return [Candidates(path, l1_ratio, curve=curve)]
        paths, curves = self.validator.run(points, whole=True)
        return [
            Candidates(path, l1_ratio, share, curve)
            for path, share, curve in zip_longest(paths, self.config.relax, curves)
        ]

    def _steps(self, objective: Stepwise) -> Candidates:
        alphas = self.config.alphas
        path = objective.steps(0.0 if isinstance(alphas, int) else min(alphas))
        if not self.validator.problems.folds:
            return Candidates(path)
        points = Points(path.alphas, steps=np.arange(len(path.alphas)))
        return Candidates(path, curve=self.validator.run(points, whole=False)[1][0])
