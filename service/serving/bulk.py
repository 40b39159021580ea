"""Requests too large for the event loop. Each runs on a thread or in a worker process."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from api_schemas.datasets import ReadOptions
from api_schemas.metrics import Score
from api_schemas.notices import Notice
from service.errors import TooLarge
from service.limits import Limits
from service.serving.answers import Answerer, Question
from service.serving.batches import Batch, batches
from service.serving.conforming import conform
from service.serving.json_rows import holds_arrays, reader_of
from service.serving.predictor import Predictor, Purpose
from service.serving.scoring import score_request
from service.serving.uncertainty import State
from service.serving.writing import Form, write
from service.tables.reading.read import read_table
from service.tables.table import Table


class Order(NamedTuple):
    """What to answer, and where to write it."""

    question: Question
    form: Form
    path: Path
    limits: Limits


def predict_table(predictor: Predictor, table: Table, order: Order) -> list[Notice]:
    answerer = _answerer(predictor, table.rows, order, *table.notices)
    table = conform(predictor, table, order.question.purpose)
    rows = batches(predictor, table, weighted=order.question.needs_weights)
    write(answerer, rows, order.form, order.path)
    return answerer.notices()


def predict_batch(predictor: Predictor, batch: Batch, order: Order) -> list[Notice]:
    answerer = _answerer(predictor, len(batch.places), order, *batch.notices)
    write(answerer, [batch], order.form, order.path)
    return answerer.notices()


def predict_json(
    predictor: Predictor, body: bytes, options: ReadOptions | None, order: Order
) -> list[Notice]:
    if batch := read_plainly(predictor, body, options, order.question):
        return predict_batch(predictor, batch, order)
    table = _json_table(predictor, body, options, order.question.purpose, order.limits)
    return predict_table(predictor, table, order)


def read_plainly(
    predictor: Predictor, body: bytes, options: ReadOptions | None, question: Question
) -> Batch | None:
    """The quick reader knows nothing of overrides or weights."""
    if options or (question.needs_weights and predictor.target.weight):
        return None
    return reader_of(predictor).read(body)


def score_rows(predictor: Predictor, table: Table, calibration: State | None) -> Score:
    return score_request(predictor, conform(predictor, table, "score"), calibration)


def score_json(
    predictor: Predictor,
    body: bytes,
    options: ReadOptions | None,
    calibration: State | None,
    limits: Limits,
) -> Score:
    table = _json_table(predictor, body, options, "score", limits)
    return score_request(predictor, table, calibration)


def with_predictor(
    description: dict[str, Any], state: State, function: Callable[..., Any], *args: Any
) -> Any:
    return function(Predictor.from_state(state["predictor"]), *args)


def _json_table(
    predictor: Predictor, body: bytes, options: ReadOptions | None, purpose: Purpose, limits: Limits
) -> Table:
    options = (options or ReadOptions()).model_copy(update={"format": "json"})
    expected = predictor.columns_for(purpose)
    if purpose != "predict" and predictor.target.weight and holds_arrays(body):
        expected.pop()  # An array has no room for what is optional.
    return read_table(body, options, limits, expected=expected)


def _answerer(predictor: Predictor, rows: int, order: Order, *notices: Notice) -> Answerer:
    answerer, most = Answerer(predictor, order.question, notices), order.limits.max_contributions
    if answerer.explainer and rows * len(answerer.explainer.names) * len(predictor.base) > most:
        detail = (
            f"Explaining {rows:,} rows makes over {most:,} contributions. Send fewer rows at a "
            "time, or raise RIATA_MAX_CONTRIBUTIONS."
        )
        raise TooLarge("too_many_contributions", detail)
    return answerer
