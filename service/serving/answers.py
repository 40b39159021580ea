"""Predictions, and whatever else was asked for, as arrays with one row for each row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from api_schemas.notices import Notice
from service.errors import Invalid
from service.model.batches import Batch
from service.model.calibration import probabilities_of
from service.model.explanation import Explainer
from service.model.input_warnings import InputWarnings, beyond_follow_up
from service.model.intervals.skewed import intervals_for
from service.model.linear import all_finite
from service.model.predictor import Predictor, Purpose
from service.model.state import State
from solvers import Floats

Answer = dict[str, Any]

_LARGEST = float(np.finfo(np.float64).max)


class PredictOptions(NamedTuple):
    """What a caller wants beside the predictions, and what the model needs to give it."""

    interval: float | None = None
    explain: bool = False
    uncertainty: State | None = None  # needed for an interval, and by a classifier
    threshold: float | None = None  # in place of the classifier's own
    times: tuple[float, ...] | None = None  # at which a Cox model gives the chance of survival

    @property
    def needs_weights(self) -> bool:
        """Under weighted least squares, a row's weight says how noisy it is."""
        return self.uncertainty is not None and self.uncertainty["method"] == "exact"

    @property
    def purpose(self) -> Purpose:
        return "predict with weights" if self.needs_weights else "predict"


class Answerer:
    """Answers one request. Each array is (rows, outputs), but for labels and contributions."""

    def __init__(
        self, predictor: Predictor, options: PredictOptions, notices: Sequence[Notice] = ()
    ) -> None:
        self.predictor, self._uncertainty = predictor, options.uncertainty
        self._warnings, self._notices = InputWarnings(predictor), notices
        self.explainer = Explainer(predictor) if options.explain else None
        self._decision = predictor.decision and predictor.decision.at(options.threshold)
        self._interval = None
        if options.interval is not None and options.uncertainty is not None:
            self._interval = intervals_for(predictor, options.uncertainty, options.interval)
        # Roughly the values that one row costs.
        self.cells = predictor.cells + (self.explainer.cells if self.explainer else 0)
        self.cells += self._interval.cells if self._interval else 0
        self.times = options.times
        if self.times:
            self.cells += len(self.times)
            self._notices = [*notices, *beyond_follow_up(predictor, max(self.times))]

    def answers(self, batches: Iterable[Batch]) -> Iterator[Answer]:
        for whole in batches:
            for batch in whole.split(self.cells):
                with np.errstate(all="ignore"):
                    answer = self._answer(batch)
                yield answer

    def notices(self) -> list[Notice]:
        return [*self._notices, *self._warnings.notices()]

    def _answer(self, batch: Batch) -> Answer:
        target, scores = self.predictor.target, self.predictor.scores(batch.inputs, batch.offsets)
        self._warnings.inspect(batch, scores)
        answer: Answer
        if self._decision is None:
            answer = {"predictions": self._finite(target.backward(scores), batch)}
        else:
            scores = self._finite(scores, batch)
            assert self._uncertainty is not None
            probabilities = probabilities_of(self._uncertainty, scores)
            labels = self.predictor.labels[self._decision.choose(scores, probabilities)]
            answer = {"predictions": labels, "scores": scores, "probabilities": probabilities}
        if self.times:
            answer["survival"] = self.predictor.survival(scores, np.array(self.times))
        if self._interval is not None:
            lower, upper = self._interval.bounds(batch, scores)
            answer |= {"lower": self._finite(lower, batch), "upper": self._finite(upper, batch)}
        if self.explainer is not None:
            shares = self.explainer.contributions(batch.inputs, batch.offsets)
            answer["contributions"] = self._finite(shares, batch)
            if ratio := self.explainer.ratio:
                answer[f"{ratio}s"] = np.minimum(np.exp(shares), _LARGEST)
        return answer

    def _finite(self, values: Floats, batch: Batch) -> Floats:
        """Clips a result that overflows, so that one wild row does not fail the whole request."""
        if all_finite(values):
            return values
        by_row = values.reshape(len(values), -1)
        if (undefined := np.isnan(by_row).any(axis=1)).any():
            row = int(batch.places[int(undefined.argmax())]) + 1
            detail = f"The values in row {row} are so large that the model's terms overflow."
            raise Invalid("prediction_overflow", f"{detail} Check their units.", row=row)
        self._warnings.note_overflow(np.isinf(by_row).sum(axis=1) > 0, batch.places)
        return values.clip(-_LARGEST, _LARGEST)
