"""The page that Prometheus scrapes."""

import time

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from service.routes.dependencies import ServicesDep
from service.telemetry.gauges import CatalogueGauges
from service.telemetry.metrics import exposition
from service.telemetry.observer import FLUSH_SECONDS

router = APIRouter(tags=["operations"])


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(services: ServicesDep) -> PlainTextResponse:
    """Requests of all workers, and counts of jobs, models and datasets, as Prometheus text."""
    time.sleep(2 * FLUSH_SECONDS)  # By then every worker has counted what it had answered.
    gauges = CatalogueGauges(services.store.database)
    return PlainTextResponse(exposition(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)
