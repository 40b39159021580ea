"""Keeps the running sums behind the metrics, in memory that does not grow with the rows."""

from math import sqrt
from typing import Any, Self

import numpy as np

from api_schemas.metrics import ClassMetrics, RegressionMetrics, finite
from service.model.calibration import Calibration, log_probabilities
from service.model.decision import DecisionRule
from solvers import Floats, Indices, Mask

# Past this many scores in all, AUC treats those within one grain of each other as tied.
EXACT_SCORES = 2**21
_EXACT_ROWS = 2**15  # however many the classes, since rounding often would cost classes²
_GRAIN = 2.0**-15


class Errors:
    """Sums squared and absolute errors. Turn numpy's warnings off: what fails becomes null."""

    def __init__(self) -> None:
        self.rows, self._weight = 0, 0.0

    @classmethod
    def from_moments(cls, rows: int, weight: float, mse: Floats, variance: Floats) -> Self:
        """Builds the sums from mean squares. The absolute errors are unknown, so `mae` is null."""
        errors = cls()
        errors.rows, errors._weight, errors._unit = rows, weight, np.ones(len(mse))
        errors._rss, errors._tss, errors._absolute = mse * weight, variance * weight, mse * np.nan
        return errors

    def add(self, actual: Floats, predicted: Floats, weights: Floats) -> None:
        if not self.rows:
            # From the first row, so that a constant target has no spread at all, and in a unit
            # that keeps the squares of huge or tiny values in range.
            self._origin = actual[0].copy()
            self._unit = np.ldexp(1.0, np.frexp(abs(actual).max(axis=0))[1] - 1)
            self._mean, self._tss, self._rss, self._absolute = np.zeros((4, actual.shape[1]))
        residuals, values = (actual - predicted) / self._unit, (actual - self._origin) / self._unit
        weight = weights.sum()
        mean = weights @ values / weight
        self._rss += weights @ np.square(residuals)
        self._absolute += weights @ abs(residuals)
        self._pool(len(actual), weight, mean, weights @ np.square(values - mean))

    def merge(self, other: "Errors") -> None:
        if not self.rows:
            vars(self).update(vars(other))
        elif other.rows:
            ratio = other._unit / self._unit
            self._rss += other._rss * ratio**2
            self._absolute += other._absolute * ratio
            mean = (other._origin - self._origin) / self._unit + other._mean * ratio
            self._pool(other.rows, other._weight, mean, other._tss * ratio**2)

    def _pool(self, rows: int, weight: float, mean: Floats, tss: Floats) -> None:
        gap, share = mean - self._mean, weight / (self._weight + weight)
        self._tss += tss + gap**2 * self._weight * share
        self._mean += gap * share
        self._weight += weight
        self.rows += rows

    def by_output(
        self, degrees_of_freedom: float, names: list[str], transformed: "Errors | None" = None
    ) -> RegressionMetrics:
        """Returns the overall metrics, with those of each output if there are several."""

        def of(outputs: slice) -> RegressionMetrics:
            metrics = self.metrics(degrees_of_freedom, outputs)
            if transformed:
                metrics.transformed = transformed.metrics(degrees_of_freedom, outputs)
            fitted = metrics.transformed or metrics
            metrics.deviance, metrics.d2 = fitted.rss, fitted.r2
            return metrics

        overall = of(slice(None))
        if len(names) > 1:
            overall.outputs = {name: of(slice(at, at + 1)) for at, name in enumerate(names)}
        return overall

    def metrics(self, degrees_of_freedom: float, outputs: slice = slice(None)) -> RegressionMetrics:
        rss, tss, unit = self._rss[outputs], self._tss[outputs], self._unit[outputs]
        largest, spare = unit.max(), self.rows - degrees_of_freedom
        mean_rss = np.mean(rss * (unit / largest) ** 2)
        return RegressionMetrics(
            rows=self.rows,
            r2=finite(np.mean(1 - rss / tss)),
            mse=finite(mean_rss / self._weight * largest * largest),
            rmse=finite(np.sqrt(mean_rss / self._weight) * largest),
            mae=finite(np.mean(self._absolute[outputs] / self._weight * unit)),
            rss=finite(np.sum(rss * unit * unit)),
            tss=finite(np.sum(tss * unit * unit)),
            rse=finite(np.sqrt(mean_rss) / sqrt(spare) * largest) if spare > 1e-9 else None,
        )


class RocArea:
    """Finds the area under the ROC curve: the chance that a positive outscores a negative."""

    def __init__(self, room: int) -> None:
        self._pieces: list[tuple[Floats, Mask, Floats]] = []
        self._room, self._added = room, 0

    def add(self, scores: Floats, positive: Mask, weights: Floats) -> None:
        self._pieces.append((scores, positive, weights))
        self._added += len(scores)
        if self._added > self._room:
            self._coarsen()

    def merge(self, other: "RocArea") -> None:
        for piece in other._pieces:
            self.add(*piece)

    def _coarsen(self) -> None:
        """Rounds the scores, and keeps one positive and one negative row for each that is left."""
        scores, positive, weights = map(np.concatenate, zip(*self._pieces, strict=True))
        # A rare class's scores, or those under a strong penalty, lie close together.
        grain = min(_GRAIN, np.ldexp(1.0, np.frexp(np.ptp(scores) / self._room)[1] - 1))
        self._pieces, self._added = [], 0
        for side in (True, False):
            chosen = positive == side
            steps, places = np.unique(np.round(scores[chosen] / grain), return_inverse=True)
            totals = np.bincount(places, weights[chosen], len(steps)).astype(float)
            self._pieces.append((steps * grain, np.full(len(steps), side), totals))

    def auc(self) -> float | None:
        scores, positive, weights = map(np.concatenate, zip(*self._pieces, strict=True))
        order = np.argsort(scores[positive])
        ranked, negatives = scores[positive][order], scores[~positive]
        below = np.append(0.0, np.cumsum(weights[positive][order]))
        # Each negative row outscores some of the positive weight, and half of what ties with it.
        beaten = sum(below[ranked.searchsorted(negatives, side)] for side in ("left", "right")) / 2
        if not (len(ranked) and len(negatives)):
            return None
        return finite(np.clip(1 - np.average(beaten, weights=weights[~positive]) / below[-1], 0, 1))


class Confusion:
    """Sums a classifier's hits and misses. An actual class of −1 is one that it never saw."""

    def __init__(
        self, classes: list[Any], decision: DecisionRule, calibration: Calibration
    ) -> None:
        self._classes, count = classes, len(classes)
        self._decision, self._calibration = decision, calibration
        self._counts = np.zeros((count + 1, count), np.int64)  # the last row is for −1
        self._weights = np.zeros((count + 1, count))
        room = max(EXACT_SCORES // count, _EXACT_ROWS)
        self._areas = [RocArea(room) for _ in range(1 if count == 2 else count)]
        self._loss = np.zeros(2)  # its weighted sum, and the weight

    def add(self, actual: Indices, scores: Floats, weights: Floats) -> None:
        logs, known = log_probabilities(self._calibration, scores), np.flatnonzero(actual >= 0)
        self._loss += [-weights[known] @ logs[known, actual[known]], weights[known].sum()]
        # Under the softmax, a class's score means nothing without the others'.
        joint = self._calibration["method"] == "link" and scores.shape[1] > 1
        ranked = (logs[:, -len(self._areas) :] if joint else scores).T.copy()
        chosen = self._decision.choose(scores, np.exp(logs, out=logs))
        np.add.at(self._counts, (actual, chosen), 1)
        np.add.at(self._weights, (actual, chosen), weights)
        members = actual == np.arange(len(self._classes))[-len(self._areas) :, None]
        for area, column, positive in zip(self._areas, ranked, members, strict=True):
            area.add(column, positive, weights)

    def merge(self, other: "Confusion") -> None:
        self._counts += other._counts
        self._weights += other._weights
        self._loss += other._loss
        for area, more in zip(self._areas, other._areas, strict=True):
            area.merge(more)

    def fields(self) -> dict[str, Any]:
        """Returns what `ClassifierMetrics` adds to the squared errors."""
        right = self._weights.diagonal()
        actual, chosen = self._weights[:-1].sum(axis=1), self._weights.sum(axis=0)
        binary, positive = len(self._classes) == 2, self._decision.positive
        aucs = [area.auc() for area in self._areas] * (2 if binary else 1)
        rates = {"precision": right / chosen, "recall": right / actual}
        rates["f1"] = 2 * right / (actual + chosen)
        # In a mean over the classes that occur, one that is never predicted counts as 0.
        occurs = actual + chosen > 0
        overall = {
            name: finite(rate[positive] if binary else np.nan_to_num(rate[occurs]).mean())
            for name, rate in rates.items()
        }
        defined = [auc for auc in aucs if auc is not None]
        return overall | {
            "accuracy": finite(right.sum() / self._weights.sum()),
            "auc": sum(defined) / len(defined) if defined else None,
            "log_loss": finite(self._loss[0] / self._loss[1]),
            "classes": self._classes,
            "positive_class": self._classes[positive] if binary else None,
            "confusion_matrix": self._counts[:-1].tolist(),
            "per_class": [
                ClassMetrics(
                    label=label,
                    rows=int(self._counts[place].sum()),
                    auc=aucs[place],
                    **{name: finite(rate[place]) for name, rate in rates.items()},
                )
                for place, label in enumerate(self._classes)
            ],
        }
