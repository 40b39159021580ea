"""What an additive model is fitted to, and what its caller has fixed."""

from dataclasses import dataclass, replace
from typing import Literal

from solvers.arrays import Floats, Indices
from solvers.families import Family


@dataclass(frozen=True)
class Feature:
    """A raw column, with NaN where it is missing.

    A `trend` is a number whose curve carries on past its ends. A `category` holds codes from 0, and
    so does a `cycle`, whose neighbouring codes are alike, as hours are.
    """

    values: Floats
    kind: Literal["number", "trend", "category", "cycle"] = "number"
    knots: int | None = None  # at most this many, and 2 make a line; by default the rows decide
    monotone: int = 0  # 1 for a curve that never falls, -1 for one that never rises
    missing_indicator: bool | None = None  # by default, where it helps
    required: bool = False  # it stays even if it does not help

    @property
    def is_coded(self) -> bool:
        return self.kind in ("category", "cycle")


@dataclass(frozen=True)
class Sample:
    """Rows to fit. The weights are positive, and only their ratios matter."""

    features: list[Feature]
    targets: Floats  # (outputs, rows); one 0/1 row a class for the multinomial family
    weights: Floats
    offset: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Indices) -> "Sample":
        features = [replace(feature, values=feature.values[rows]) for feature in self.features]
        return Sample(features, self.targets[:, rows], self.weights[rows], self.offset[rows])


@dataclass(frozen=True)
class AdditiveConfig:
    family: Family | None = None  # None is squared error
    pairs: tuple[tuple[int, int], ...] | None = None  # of features; by default they are chosen
    estimate_theta: bool = False  # the negative binomial's parameter is then only a start
