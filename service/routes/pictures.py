"""A plot's picture as a response."""

from typing import Any

from fastapi import Response

from api_schemas.plots import PictureFormat
from service.routes.openapi import BINARY

_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}
PICTURES: dict[str, Any] = {"content": {kind: {"schema": BINARY} for kind in _MEDIA_TYPES.values()}}


def picture_response(content: bytes, format: PictureFormat) -> Response:
    return Response(content, headers=_HEADERS, media_type=_MEDIA_TYPES[format])
