"""Gauges are read from the catalogue at each scrape, so that every worker and replica agrees."""

from contextlib import suppress
from typing import get_args

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric

from api_schemas.jobs import JobState
from service.errors import RiataError
from service.storage import schema
from service.storage.database import Database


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
    return [*stored, jobs]
