"""Whether a model does clearly worse on unseen rows. The warnings and the report both ask here."""

from dataclasses import dataclass

import numpy as np

from api_schemas.metrics import ClassifierMetrics, Metrics
from service.training.problem import Problem

ROWS_A_COEFFICIENT = 10  # with fewer, a model is free to learn accidents
_WIDE_GAP, _WIDE_RATIO, _STANDARD_ERRORS = 0.1, 1.5, 2


@dataclass(frozen=True)
class Check:
    where: str
    error: float  # as a share of a constant prediction's, on the fitted scale; NaN if undefined
    luck: float  # the standard error of its logarithm

    def is_well_above(self, training: float) -> bool:
        """Even if these rows were an unlucky draw."""
        least = self.error * np.exp(-_STANDARD_ERRORS * self.luck)
        return bool(least > max(training + _WIDE_GAP, _WIDE_RATIO * training))


def of_squares(where: str, error: float, rows: int) -> Check:
    return Check(where, error, (2 / rows) ** 0.5)


def of_misses(where: str, accuracy: float, rows: int, problem: Problem) -> Check:
    assert problem.classes is not None
    sizes, misses = np.bincount(problem.classes, problem.weights), 1 - accuracy
    luck = (accuracy / max(misses * rows, 1)) ** 0.5
    return Check(where, float(misses / (1 - sizes.max() / sizes.sum())), luck)


def of_metrics(where: str, metrics: Metrics, problem: Problem) -> Check:
    if isinstance(metrics, ClassifierMetrics):
        accuracy = np.nan if metrics.accuracy is None else metrics.accuracy
        return of_misses(where, accuracy, metrics.rows, problem)
    r2 = (metrics.transformed or metrics).r2
    return of_squares(where, np.nan if r2 is None else 1 - r2, metrics.rows)


def harder_holdout(rows: int) -> str:
    return (
        f"The holdout ({rows:,} rows) is much harder than the training rows foretold. Its rows "
        "may differ from those, or a few of them may be extreme."
    )
