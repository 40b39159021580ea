"""Compares a table with a model's training rows: its features, and then the model's errors."""

from typing import NamedTuple

import numpy as np

from api_schemas.drift import Drift
from api_schemas.notices import Notice
from service.drift.findings import describe_drift
from service.drift.profile import Profile, RowCounter
from service.errors import Invalid
from service.model.batches import batches, loaders
from service.model.predictor import Predictor
from service.model.state import State
from service.serving.answers import Answerer, PredictOptions
from service.serving.conforming import conform
from service.serving.scoring import score_request
from service.tables.reading.names import match_names
from service.tables.table import Table
from service.terms.target import has_target

_CLEAR = 3  # standard errors


class BatchDrift(NamedTuple):
    drift: Drift
    has_target: bool


def feature_drift(predictor: Predictor, table: Table, profile: Profile) -> BatchDrift:
    counter, names = RowCounter(predictor, profile), predictor.target.names
    rows = batches(predictor, conform(predictor, table, "predict"))
    drift = describe_drift(counter, sum(map(counter.count, rows), counter.nothing), table.rows)
    drift.warnings[:0] = table.notices
    found = match_names(table.by_name, names)
    known = (name in found and table.by_name[found[name]].missing < table.rows for name in names)
    return BatchDrift(drift, all(known))


def with_errors(
    predictor: Predictor,
    table: Table,
    drift: Drift,
    uncertainty: State | None,
    level: float,
    training_rows: int,
) -> Drift:
    """Adds the metrics of the rows that hold the target, and the coverage of their intervals."""
    table = conform(predictor, table, "score")
    score = score_request(predictor, table, uncertainty if predictor.target.classes else None)
    drift.metrics = score
    drift.warnings += [notice for notice in score.warnings if notice not in drift.warnings]
    if predictor.target.classes or uncertainty is None:
        return drift
    try:
        covered, targets = _covered(predictor, table, PredictOptions(level, False, uncertainty))
    except Invalid as error:
        drift.warnings.append(Notice(code="no_coverage", message=error.detail))
        return drift
    drift.interval, drift.coverage = level, covered / targets
    # The intervals were themselves set from the training rows, which adds to the variance.
    sizes = 1 / score.rows + 1 / training_rows
    if level - drift.coverage > _CLEAR * (level * (1 - level) * sizes) ** 0.5 + 1 / score.rows:
        message = (
            f"The {100 * level:g}% intervals cover only {drift.coverage:.0%} of these rows. The "
            "model no longer fits them as it fitted its own. Refresh it with recent rows."
        )
        drift.warnings.append(Notice(code="low_coverage", message=message))
    return drift


def _covered(predictor: Predictor, table: Table, options: PredictOptions) -> tuple[int, int]:
    """Counts the targets that lie inside their intervals, and all the targets."""
    answerer, target, inside, total = Answerer(predictor, options), predictor.target, 0, 0
    mask, weighted = has_target(table, target.names), options.needs_weights
    for load in loaders(predictor, table, mask, actual=True, weighted=weighted):
        whole = load()
        if whole.weights is not None:
            whole = whole.take(np.flatnonzero(whole.weights))
        for batch in whole.split(answerer.cells) if len(whole.places) else ():
            assert batch.actual is not None
            [answer], actual = answerer.answers([batch]), target.values(batch.actual)
            inside += int(
                np.count_nonzero((answer["lower"] <= actual) & (actual <= answer["upper"]))
            )
            total += actual.size
    return inside, total
