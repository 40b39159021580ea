"""The page that Prometheus scrapes."""

from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from service.errors import RiataError
from service.routes.dependencies import ServicesDep
from service.telemetry.census import Census, take_census
from service.telemetry.metrics import exposition

router = APIRouter(tags=["operations"])


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(services: ServicesDep) -> PlainTextResponse:
    """Requests of all workers, and counts of jobs, models and datasets, as Prometheus text."""
    census = Census(catalogue_up=False)
    with suppress(RiataError):  # the other metrics matter most when the catalogue is down
        census = services.store.database.ask(take_census)
    return PlainTextResponse(exposition(census), media_type=CONTENT_TYPE_PLAIN_0_0_4)
