"""The metrics of a model on a table, for `/score` and for training."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from api_schemas.metrics import (
    ClassifierMetrics,
    ClassifierScore,
    Metrics,
    RegressionScore,
    Score,
)
from service.errors import Invalid
from service.model.batches import Batch, loaders, require
from service.model.calibration import Calibration
from service.model.deviance import Deviance
from service.model.input_warnings import InputWarnings
from service.model.metrics import Confusion, Errors
from service.model.predictor import Predictor
from service.tables.table import Table
from service.terms.target import has_target
from solvers import Floats, Mask, on_threads

Sums = tuple[Errors, Errors, Confusion | None, Deviance | None]


def score_table(
    predictor: Predictor,
    table: Table,
    mask: Mask | None = None,
    calibration: Calibration | None = None,
    warnings: InputWarnings | None = None,
) -> Metrics:
    """The rows of `mask` all have a target. A classifier needs its `calibration`."""
    scorer = _Scorer(predictor, calibration, warnings)
    loads = loaders(predictor, table, mask, actual=True, weighted=True)
    with np.errstate(all="ignore"):
        if warnings is None:  # Each part is let go where it was scored, and only sums come back.
            calls = [partial(_sums, predictor, calibration, load) for load in loads]
            for sums in (table.mapper or on_threads)(calls):
                scorer.merge(*sums)
        else:
            for scored in on_threads([partial(_scored, predictor, load) for load in loads]):
                for batch, scores in scored:
                    scorer.add(batch, scores)
        return scorer.metrics()


def score_request(predictor: Predictor, table: Table, calibration: Calibration | None) -> Score:
    """The metrics of the rows that have a target, with warnings."""
    names = predictor.target.names
    require(table, names)
    mask, warnings = has_target(table, names), InputWarnings(predictor)
    warnings.note("missing_target", names[0] if len(names) == 1 else None, ~mask, range(table.rows))
    metrics = score_table(predictor, table, mask, calibration, warnings)
    kind = ClassifierScore if isinstance(metrics, ClassifierMetrics) else RegressionScore
    return kind(**dict(metrics), warnings=[*table.notices, *warnings.notices()])


def _scored(predictor: Predictor, load: Callable[[], Batch]) -> Iterable[tuple[Batch, Floats]]:
    whole = load()
    if whole.weights is not None and not whole.weights.all():
        whole = whole.take(np.flatnonzero(whole.weights))
    if predictor.target.exposure and whole.offsets is not None and np.isinf(whole.offsets).any():
        whole = whole.take(np.flatnonzero(np.isfinite(whole.offsets)))  # These had no exposure.
    pieces = whole.split(len(predictor.base)) if len(whole.places) else ()
    scored = ((batch, predictor.scores(batch.inputs, batch.offsets)) for batch in pieces)
    # With many outputs, a part's scores would outgrow the part, so they wait to be asked for.
    with np.errstate(all="ignore"):
        return list(scored) if len(predictor.base) <= len(predictor.required) else scored


def _sums(predictor: Predictor, calibration: Calibration | None, load: Callable[[], Batch]) -> Sums:
    scorer = _Scorer(predictor, calibration, None)
    with np.errstate(all="ignore"):
        for batch, scores in _scored(predictor, load):
            scorer.add(batch, scores)
    return scorer.sums


class _Scorer:
    def __init__(
        self, predictor: Predictor, calibration: Calibration | None, warnings: InputWarnings | None
    ) -> None:
        self._predictor, self._target = predictor, predictor.target
        self._warnings = warnings
        self._errors, self._transformed = Errors(), Errors()
        self._confusion = None
        self._deviance = Deviance(self._target.family) if self._target.family else None
        if self._target.classes and predictor.decision and calibration:
            self._confusion = Confusion(self._target.classes, predictor.decision, calibration)

    def add(self, batch: Batch, scores: Floats) -> None:
        assert batch.actual is not None
        target = self._target
        weights = np.ones(len(scores)) if batch.weights is None else batch.weights
        if self._warnings:
            self._warnings.inspect(batch, scores)
        known: Mask | slice = slice(None)
        if self._confusion is None:
            y = target.values(batch.actual)
        else:
            classes = target.class_indices(batch.actual)
            y, known = target.encode_classes(classes), classes >= 0
            self._confusion.add(classes, scores, weights)
            if self._warnings:
                self._warnings.note("unknown_class", target.names[0], classes < 0, batch.places)
        self._errors.add(y, target.backward(scores), weights)
        if target.transform:
            self._transformed.add(target.forward(y), scores, weights)
        if self._deviance and len(y := y[known]):
            offsets = None if batch.offsets is None else batch.offsets[known]
            self._deviance.add(
                y, scores[known], weights[known], offsets, target.events(batch.actual)
            )

    @property
    def sums(self) -> Sums:
        return self._errors, self._transformed, self._confusion, self._deviance

    def merge(self, *others: Any) -> None:
        for sums, other in zip(self.sums, others, strict=True):
            if sums is not None:
                sums.merge(other)

    def metrics(self) -> Metrics:
        if not self._errors.rows:
            detail = (
                "No row can be scored. Send rows that have a target and, if they are weighted, a "
                "weight above 0."
            )
            raise Invalid("no_rows", detail, self._target.names[0])
        freedom, target = self._predictor.degrees_of_freedom, self._target
        metrics = self._errors.by_output(
            freedom, target.names, target.transform and self._transformed
        )
        if self._deviance or self._confusion:  # The squared errors are then not the deviance.
            fields = self._deviance.fields() if self._deviance else {}
            metrics = metrics.model_copy(update={"deviance": None, "d2": None} | fields)
        if self._confusion is not None:
            return ClassifierMetrics(**dict(metrics), **self._confusion.fields())
        return metrics
