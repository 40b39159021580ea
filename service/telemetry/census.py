"""Gauges read from the catalogue at each scrape, so that every worker and replica agrees."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import get_args

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from api_schemas.jobs import JobState
from service.storage import schema


@dataclass(frozen=True)
class Census:
    catalogue_up: bool
    models: int = 0
    datasets: int = 0
    jobs: dict[str, int] = field(default_factory=dict)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("riata_catalogue_up", "1 if it answered.", int(self.catalogue_up))
        if not self.catalogue_up:
            return
        yield GaugeMetricFamily("riata_models", "Stored models.", self.models)
        yield GaugeMetricFamily("riata_datasets", "Stored datasets.", self.datasets)
        jobs = GaugeMetricFamily("riata_jobs", "Jobs on record.", labels=["state"])
        for state in get_args(JobState):
            jobs.add_metric([state], self.jobs.get(state, 0))
        yield jobs


def take_census(connection: sa.Connection) -> Census:
    count, state = sa.func.count(), schema.jobs.c.state
    return Census(
        catalogue_up=True,
        models=connection.execute(sa.select(count).select_from(schema.models)).scalar_one(),
        datasets=connection.execute(sa.select(count).select_from(schema.datasets)).scalar_one(),
        jobs={
            row[0]: row[1] for row in connection.execute(sa.select(state, count).group_by(state))
        },
    )
