"""Probes for orchestrators and load balancers."""

from fastapi import APIRouter, Request

from api_schemas.registry import Health
from service.routes.dependencies import services_of

router = APIRouter(prefix="/health", tags=["operations"])


@router.get("")
async def check_health(request: Request) -> Health:
    """Answer as `/health/ready` does."""
    return await check_readiness(request)


@router.get("/ready")
async def check_readiness(request: Request) -> Health:
    """Answer 200 if the job workers are ready, and the catalogue and the artefacts respond."""
    await services_of(request).require_ready()
    return await check_liveness(request)


@router.get("/live")
async def check_liveness(request: Request) -> Health:
    """Answer 200 for as long as the process runs."""
    return Health(version=request.app.version)
