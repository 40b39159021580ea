"""Turns a classifier's probabilities into a label."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from solvers import Floats, Indices


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """A row gets the class with the largest probability × weight, unless a field says otherwise."""

    by_scores: bool = False  # the highest score wins, as in scikit-learn's ridge classifier
    positive: int = 1  # of two classes, the place of the one that metrics and `threshold` refer to
    threshold: float | None = None  # the probability from which a row gets the positive class
    class_weights: Floats | None = None

    def at(self, threshold: float | None) -> Self:
        """Returns this rule with another threshold, if one is given."""
        return self if threshold is None else replace(self, threshold=threshold)

    def choose(self, scores: Floats, probabilities: Floats) -> Indices:
        """Returns each row's place among the classes. The first class wins a tie."""
        if self.threshold is not None:
            reached = probabilities[:, self.positive] >= self.threshold
            return np.where(reached, self.positive, 1 - self.positive)
        if self.by_scores:
            return class_scores(scores).argmax(axis=1)
        if self.class_weights is not None:
            probabilities = probabilities * self.class_weights
        return probabilities.argmax(axis=1)


def class_scores(scores: Floats) -> Floats:
    """Returns one score a class. The lone score s of two classes stands for (−s, s)."""
    return scores * [-1.0, 1.0] if scores.shape[1] == 1 else scores
