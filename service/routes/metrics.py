"""The page that Prometheus scrapes."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from service.errors import RiataError
from service.routes.dependencies import ServicesDep
from service.telemetry.gauges import CatalogueGauges
from service.telemetry.metrics import exposition
from service.telemetry.observer import FLUSH_SECONDS

router = APIRouter(tags=["operations"])

_PATIENCE_SECONDS = 1


@router.get("/metrics", response_class=PlainTextResponse)
async def read_metrics(services: ServicesDep) -> PlainTextResponse:
    """Get the counts of requests, jobs, models, rows and drift, in Prometheus's format."""
    await asyncio.sleep(2 * FLUSH_SECONDS)  # By then every worker has counted what it had answered.
    with suppress(RiataError, TimeoutError):
        flushing = asyncio.shield(services.traffic.flush(review=True))
        await asyncio.wait_for(flushing, _PATIENCE_SECONDS)
    text = await asyncio.to_thread(exposition, CatalogueGauges(services.store.database))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
