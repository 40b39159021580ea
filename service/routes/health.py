"""Probes for orchestrators and load balancers."""

from fastapi import APIRouter, Request

from api_schemas.registry import Health
from service.routes.dependencies import services_of

router = APIRouter(prefix="/health", tags=["operations"])


@router.get("")
async def check_health(request: Request) -> Health:
    """The same as `/health/ready`."""
    return await check_readiness(request)


@router.get("/ready")
async def check_readiness(request: Request) -> Health:
    """200 once the job workers are warm, for as long as the catalogue and the artefacts answer."""
    await services_of(request).require_ready()
    return await check_liveness(request)


@router.get("/live")
async def check_liveness(request: Request) -> Health:
    """200 while the process answers at all."""
    return Health(version=request.app.version)
