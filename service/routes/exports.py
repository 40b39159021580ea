"""A model as a file that predicts without the service."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from service.routes.dependencies import ModelDep, ServicesDep
from service.routes.openapi import BINARY
from service.serving.exports.as_sql import Dialect
from service.serving.exports.formats import FILE_TYPES, Format, export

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
    services: ServicesDep,
    model: ModelDep,
    format: Format = "json",
    table: Annotated[str, Query(min_length=1, description="SQL: the table to read.")] = "data",
    dialect: Annotated[Dialect, Query(description="SQL: matters only for dates.")] = "postgresql",
) -> Response:
    """With imputation, encoding and the target's transform folded in."""
    extension, media_type = FILE_TYPES[format]
    content = await services.on_model(model, export, format, table, dialect)
    headers = {
        "Content-Disposition": f'attachment; filename="{model.record.id}.{extension}"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, 200, headers, media_type)
