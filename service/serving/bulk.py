"""Requests too large for the event loop. Each runs on a thread or in a worker process."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from api_schemas.datasets import Column, ReadOptions
from api_schemas.metrics import Score
from api_schemas.notices import Notice
from service.drift.sample import RowSample
from service.errors import Invalid, TooLarge
from service.limits import Limits
from service.model.batches import Batch, batches
from service.model.predictor import Predictor, Purpose
from service.model.state import State
from service.serving.answers import Answerer, PredictOptions
from service.serving.conforming import conform
from service.serving.json_rows import NotPlain, Rows, reader_of
from service.serving.scoring import score_request
from service.serving.writing import Format, write
from service.tables.reading.content import Content
from service.tables.reading.read import read_table
from service.tables.table import Table

# A file of a few megabytes can unpack to gigabytes, which only a worker may read.
_SMALL_FILE_LIMITS = {
    "max_decompressed_bytes": 2**23,
    "max_workbook_bytes": 2**23,
    "max_cells": 2**21,
    "max_columns": 2**13,
}


class PredictTask(NamedTuple):
    """What to answer, and where to write it if it is long."""

    options: PredictOptions
    format: Format
    path: Path
    limits: Limits


class WrittenAnswer(NamedTuple):
    content: bytes | Path
    notices: list[Notice]
    sample: RowSample


class RowsFile(NamedTuple):
    """Rows that were sent to a model, and how to read them."""

    content: bytes | Path
    options: ReadOptions
    purpose: Purpose
    limits: Limits

    def read_if_small(self, predictor: Predictor) -> Table | None:
        """Reads the table, unless it proves too large for the HTTP process."""
        tight = {name: min(n, getattr(self.limits, name)) for name, n in _SMALL_FILE_LIMITS.items()}
        if isinstance(self.content, bytes):
            with suppress(TooLarge):
                limits = self.limits.model_copy(update=tight)
                return read_table(
                    self.content, self.options, limits, None, self._columns(predictor)
                )
        return None

    def apply(
        self, predictor: Predictor, scratch: Path, function: Callable[..., Any], *args: Any
    ) -> Any:
        """Calls `function(predictor, table, *args)`, with the table's parts kept in `scratch`."""
        try:
            columns = self._columns(predictor)
            table = read_table(self.content, self.options, self.limits, scratch, columns)
            return function(predictor, table, *args)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _columns(self, predictor: Predictor) -> list[Column]:
        columns = predictor.columns_for(self.purpose)
        if self.purpose != "predict" and predictor.target.weight and self.options.format == "json":
            start = b"".join(next(Content(self.content, self.limits).blocks(512), b"").split())
            if start.startswith((b"[[", b'{"rows":[[')):
                columns.pop()  # An array has no room for the weight, which is optional.
        return columns


def predict_table(predictor: Predictor, table: Table, task: PredictTask) -> WrittenAnswer:
    answerer = _answerer(predictor, table.rows, task, *table.notices)
    table = conform(predictor, table, task.options.purpose)
    return _write(answerer, batches(predictor, table, weighted=task.options.needs_weights), task)


def predict_batch(predictor: Predictor, rows: Rows, task: PredictTask) -> WrittenAnswer:
    batch, notices = rows
    return _write(_answerer(predictor, len(batch.places), task, *notices), [batch], task)


def predict_runs(predictor: Predictor, body: Path, task: PredictTask) -> WrittenAnswer | None:
    """Answers long JSON a run at a time. It gives None if the table reader must see the rows."""
    with suppress(NotPlain, Invalid):
        rows = reader_of(predictor).read_runs(body.read_bytes())
        return _write(Answerer(predictor, task.options), rows, task)
    return None


def score_table(
    predictor: Predictor, table: Table, calibration: State | None, threshold: float | None
) -> Score:
    if predictor.decision and threshold is not None:
        predictor = replace(predictor, decision=predictor.decision.at(threshold))
    return score_request(predictor, conform(predictor, table, "score"), calibration)


def _write(answerer: Answerer, rows: Iterable[Batch], task: PredictTask) -> WrittenAnswer:
    sample = RowSample(answerer.predictor)
    content = write(answerer, sample.watching(rows), task.format, task.path)
    return WrittenAnswer(content, answerer.notices(), sample)


def _answerer(predictor: Predictor, rows: int, task: PredictTask, *notices: Notice) -> Answerer:
    answerer, most = Answerer(predictor, task.options, notices), task.limits.max_contributions
    if answerer.explainer and rows * len(answerer.explainer.names) * len(predictor.base) > most:
        detail = (
            f"Explaining {rows:,} rows makes over {most:,} contributions. Send fewer rows at a "
            "time, or raise RIATA_MAX_CONTRIBUTIONS."
        )
        raise TooLarge("too_many_contributions", detail)
    return answerer
