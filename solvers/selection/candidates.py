"""A path with its validation errors, from which one point will be chosen."""

from dataclasses import dataclass, replace

import numpy as np

from solvers.arrays import Floats
from solvers.quadratic.path import ScaledPath
from solvers.results import ValidationCurve


@dataclass(frozen=True)
class Candidates:
    """One path, and its validation error if there was any validation."""

    path: ScaledPath
    l1_ratio: float = 1.0
    relax: float = 1.0
    curve: ValidationCurve | None = None

    def take(self, points: slice) -> "Candidates":
        curve = self.curve and ValidationCurve(self.curve.mean[points], self.curve.se[points])
        return replace(self, path=self.path.take(points), curve=curve)

    @property
    def errors(self) -> Floats:
        assert self.curve
        return np.where(np.isnan(self.curve.mean), np.inf, self.curve.mean)


def best_of(found: list[Candidates]) -> Candidates:
    if len(found) == 1 or not found[0].curve:
        return found[0]
    return min(found, key=lambda each: each.errors.min())


def chained(a: Candidates, b: Candidates) -> Candidates:
    """Two stretches of one path, in descending order. `b` is the newer."""
    spectrum = b.path.spectrum if b.path.alphas[0] < a.path.alphas[0] else a.path.spectrum
    both = sorted([a, b], key=lambda each: -each.path.alphas[0])
    parts, curves = [each.path for each in both], [each.curve for each in both if each.curve]
    terms = np.union1d(a.path.terms, b.path.terms)
    known = [part.kkt_residuals for part in parts if part.kkt_residuals is not None]
    intercepts = [part.intercepts for part in parts if part.intercepts is not None]
    path = ScaledPath(
        np.concatenate([part.alphas for part in parts]),
        terms,
        np.concatenate([part.on(terms) for part in parts]),
        np.concatenate(known) if known else None,
        spectrum,
        intercepts=np.concatenate(intercepts) if intercepts else None,
    )
    curve = ValidationCurve(
        np.concatenate([curve.mean for curve in curves]),
        np.concatenate([curve.se for curve in curves]),
    )
    return replace(a, path=path, curve=curve)
