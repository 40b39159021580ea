"""The page that Prometheus scrapes."""

import time
from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from service.errors import RiataError
from service.routes.dependencies import ServicesDep
from service.telemetry.census import Census, take_census
from service.telemetry.metrics import exposition
from service.telemetry.observer import FLUSH_SECONDS

router = APIRouter(tags=["operations"])


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(services: ServicesDep) -> PlainTextResponse:
    """Requests of all workers, and counts of jobs, models and datasets, as Prometheus text."""
    time.sleep(2 * FLUSH_SECONDS)  # By then every worker has counted what it had answered.
    census = Census(catalogue_up=False)
    with suppress(RiataError):  # the other metrics matter most when the catalogue is down
        census = services.store.database.ask(take_census)
    return PlainTextResponse(exposition(census), media_type=CONTENT_TYPE_PLAIN_0_0_4)
