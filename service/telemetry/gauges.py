"""Gauges are read from the catalogue at each scrape, so that every worker and replica agrees."""

from contextlib import suppress
from typing import get_args

import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from api_schemas.jobs import JobState
from service.errors import RiataError
from service.storage import schema, traffic
from service.storage.database import Database

_MOST_MODELS = 50  # Only those that served last have series, so callers cannot multiply them.
_MODEL_LABELS = ["id", "name", "version"]


class CatalogueGauges:
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> list[Metric]:
        gauges: list[Metric] = []
        with suppress(RiataError):  # The other metrics matter most when the catalogue is down.
            gauges = self._database.ask(_counts)
        return [
            GaugeMetricFamily("riata_catalogue_up", "1 if it answered.", int(bool(gauges))),
            *gauges,
        ]


def _counts(db: sa.Connection) -> list[Metric]:
    count, state = sa.func.count(), schema.jobs.c.state
    by_state = dict(iter(db.execute(sa.select(state, count).group_by(state))))
    jobs = GaugeMetricFamily("riata_jobs", "Jobs on record.", labels=["state"])
    for name in get_args(JobState):
        jobs.add_metric([name], by_state.get(name, 0))
    stored = [
        GaugeMetricFamily(
            f"riata_{table.name}",
            f"Stored {table.name}.",
            db.scalar(sa.select(count).select_from(table)),
        )
        for table in (schema.models, schema.datasets)
    ]
    return [*stored, jobs, *_by_model(db)]


def _by_model(db: sa.Connection) -> list[Metric]:
    rows = CounterMetricFamily("riata_model_rows", "Rows predicted.", labels=_MODEL_LABELS)
    gauges = [
        GaugeMetricFamily(f"riata_model_{name}", meaning, labels=_MODEL_LABELS)
        for name, meaning in (
            ("drifted_features", "Features that drifted in the latest day of traffic."),
            ("drift_psi", "The largest PSI of any feature in that day."),
            ("predictions_psi", "The PSI of the predictions in that day."),
            ("predictions_drifted", "1 if the predictions drifted in that day."),
        )
    ]
    for model in traffic.summaries(db, limit=_MOST_MODELS).values():
        labels = [model.id, model.name or "", str(model.version or "")]
        rows.add_metric(labels, model.rows)
        if model.verdict:
            drifted, *figures = model.verdict
            for gauge, value in zip(gauges, [len(drifted), *figures], strict=True):
                gauge.add_metric(labels, float(value))
    return [rows, *gauges]
