"""A model as a file that predicts without the service."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api_schemas.exports import ExportQuery
from service.model.exports.formats import FILE_TYPES, export
from service.routes import predicting
from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.openapi import BINARY

router = APIRouter(tags=["models"])

_CONTENT = {
    "application/json": {"schema": {"type": "object"}},
    "application/octet-stream": {"schema": BINARY},
    "text/plain": {"schema": {"type": "string"}},
}


@router.get(
    "/models/{model}/export", response_class=Response, responses={200: {"content": _CONTENT}}
)
async def export_model(
    services: ServicesDep, model: ModelDep, query: Annotated[ExportQuery, Query()]
) -> Response:
    """Export the model as a file that imputes, encodes and predicts without the service."""
    extension, media_type = FILE_TYPES[query.format]
    calibration = await predicting.calibration_of(services, model)
    content = await predicting.in_worker(services, model, export, calibration, query)
    headers = {
        "Content-Disposition": f'attachment; filename="{model.record.id}.{extension}"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, 200, headers, media_type)
