"""Scores stored models on the same rows, and ranks them.

The models are paired row by row, so a row that is hard for all adds nothing to a gap's error.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from api_schemas.comparisons import Entry, Results
from api_schemas.metrics import finite
from api_schemas.models import Description
from api_schemas.notices import Notice
from service.analysis.ranking import metric_for
from service.errors import Invalid, RiataError
from service.model.batches import loaders
from service.model.calibration import Calibration, log_probabilities
from service.model.predictor import Predictor
from service.serving.conforming import conform
from service.serving.scoring import score_request
from service.storage.models import ModelRecord
from service.tables.table import Table
from service.terms.target import has_target
from solvers import Cox, Family, Floats

_STRETCHES = 10


class Challenger(NamedTuple):
    record: ModelRecord
    predictor: Predictor
    description: Description
    calibration: Calibration | None
    rows_seen: int  # how many of the dataset's first rows the model was trained on

    @property
    def label(self) -> str | None:
        return self.record.name and f"{self.record.name}:{self.record.version}"


def rank_models(dataset: str, table: Table, challengers: Sequence[Challenger]) -> Results:
    _check_comparable(challengers)
    metric = metric_for([each.description.spec for each in challengers], "models")
    # An estimated parameter may differ from model to model, so the first one's measures them all.
    family = challengers[0].predictor.target.family if metric == "deviance" else None
    scores, losses, weights = (
        [],
        np.full((len(challengers), table.rows), np.nan),
        np.ones(table.rows),
    )
    for index, each in enumerate(challengers):
        try:
            rows = conform(each.predictor, table, "score")
            scores.append(score_request(each.predictor, rows, each.calibration))
            with np.errstate(all="ignore"):
                _fill_losses(each, rows, family, losses[index], weights)
        except RiataError as error:
            detail = f"Scoring models[{index}] failed. {error.detail}"
            raise type(error)(error.code, detail, error.column, error.row) from error
    shared = ~np.isnan(losses).any(axis=0) & (weights > 0)
    if np.count_nonzero(shared) < 2:
        detail = "Fewer than two rows can be scored by every model. Use a dataset of more rows."
        raise Invalid("too_few_rows", detail)
    losses, weights = losses[:, shared], weights[shared] / weights[shared].max()
    entries = []
    with np.errstate(all="ignore"):
        order = np.argsort(losses @ weights, kind="stable").tolist()
        for rank, index in enumerate(order, 1):
            each, score = challengers[index], scores[index]
            fields: dict[str, Any] = dict(each.description) | _gap(
                losses[index], losses[order[0]], weights
            )
            fields |= {name: getattr(score, name, None) for name in ("auc", "accuracy")}
            fields["warnings"] = [
                *_seen_before(each, table),
                *score.warnings,
                *each.description.warnings,
            ]
            identity = {"rank": rank, "index": index, "model": each.record.id, "name": each.label}
            entries.append(Entry(**fields | identity, score=score))
    return Results(dataset=dataset, rows=len(weights), metric=metric, models=entries)


def _check_comparable(challengers: Sequence[Challenger]) -> None:
    first = challengers[0].predictor.target
    for index, each in enumerate(challengers):
        target = each.predictor.target
        if (target.names, target.weight) != (first.names, first.weight):
            what = "target" if target.names != first.names else "weight"
            detail = (
                f"models[0] and models[{index}] differ in their `{what}`. Compare models that "
                "have the same one."
            )
            raise Invalid("incomparable_specs", detail)


def _fill_losses(
    each: Challenger, table: Table, family: Family | None, losses: Floats, weights: Floats
) -> None:
    """A row that the model cannot score, or that has no exposure, gets NaN."""
    predictor, target, survival = each.predictor, each.predictor.target, []
    for load in loaders(
        predictor, table, has_target(table, target.names), actual=True, weighted=True
    ):
        for batch in load().split(predictor.cells):
            assert batch.actual is not None
            if batch.weights is not None:
                weights[batch.places] = batch.weights
            scores = predictor.scores(batch.inputs, batch.offsets)
            if target.is_survival:
                times = target.values(batch.actual)[:, 0]
                survival.append(np.array([times, target.events(batch.actual)]))
                losses[batch.places] = scores[:, 0]
            else:
                losses[batch.places] = _losses(each, batch.actual, scores, family)
            if target.exposure and batch.offsets is not None:
                losses[np.asarray(batch.places)[np.isinf(batch.offsets[:, 0])]] = np.nan
    if isinstance(family, Cox):
        rows = ~np.isnan(losses)
        times, events = np.hstack(survival)
        losses[rows] = _cox_losses(family, times, events, losses[rows], weights[rows])


def _losses(
    each: Challenger, actual: pl.DataFrame, scores: Floats, family: Family | None
) -> Floats:
    target = each.predictor.target
    if each.calibration is not None:
        classes, logs = target.class_indices(actual), log_probabilities(each.calibration, scores)
        return np.where(classes < 0, np.nan, -logs[np.arange(len(logs)), classes])
    if family:
        return family.unit_deviance(target.values(actual), scores)
    return np.square(target.values(actual) - target.backward(scores)).mean(axis=1)


def _cox_losses(
    family: Cox, times: Floats, events: Floats, scores: Floats, weights: Floats
) -> Floats:
    """Shares the deviance among the rows, by the Poisson form of Breslow's likelihood.

    A constant makes up the small difference between his rule for ties and Efron's.
    """
    steps, centred = np.unique(times, return_inverse=True)[1], scores - scores.max()
    risks = np.exp(centred)
    at_risk = np.bincount(steps, weights * risks)[::-1].cumsum()[::-1]
    hazards = np.nan_to_num(np.bincount(steps, weights * events) / at_risk)
    surprise = np.where(events * weights > 0, -centred - np.log(hazards[steps]) - 1, 0)
    losses = 2 * (risks * hazards.cumsum()[steps] + surprise)
    [deviance] = family.deviance(weights, times, events, scores[None])
    return losses + (deviance - weights @ losses) / weights.sum()


def _gap(losses: Floats, best: Floats, weights: Floats) -> dict[str, Any]:
    def mean_and_error(values: Floats) -> tuple[float | None, float | None]:
        mean, rows = np.average(values, weights=weights), len(values)
        spread = np.linalg.norm(weights * (values - mean)) / weights.sum()
        return finite(mean), finite(spread * (rows / (rows - 1)) ** 0.5)

    (error, se), (gap, gap_se) = mean_and_error(losses), mean_and_error(losses - best)
    stretches = np.array_split(np.array([losses, weights]), min(_STRETCHES, len(losses)), axis=1)
    by_stretch = [finite(np.average(values, weights=sizes)) for values, sizes in stretches]
    return {"error": error, "se": se, "gap": gap, "gap_se": gap_se, "fold_errors": by_stretch}


def _seen_before(each: Challenger, table: Table) -> list[Notice]:
    if not each.rows_seen:
        return []
    which = "all of" if each.rows_seen >= table.rows else f"the first {each.rows_seen:,} of"
    message = (
        f"This model was trained on a dataset that holds {which} these {table.rows:,} rows, which "
        "makes its error look too small. Upload the new rows as a dataset of their own, and "
        "compare on that."
    )
    return [Notice(code="rows_seen_in_training", message=message)]
