"""Responses whose JSON or picture was rendered elsewhere."""

from typing import Any

from fastapi import Request, Response

from api_schemas.plots import PictureFormat
from service.routes.openapi import BINARY
from service.storage.documents import Stored

_PICTURE_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
_PICTURE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}
PICTURES: dict[str, Any] = {
    "content": {kind: {"schema": BINARY} for kind in _PICTURE_TYPES.values()}
}


class Rendered(Response):
    """A 200 whose body is ready. Starlette's constructor takes several times as long."""

    status_code, background = 200, None

    def __init__(
        self, body: bytes, *headers: tuple[bytes, bytes], media_type: bytes = b"application/json"
    ) -> None:
        self.body, length = body, b"%d" % len(body)
        self.raw_headers = [(b"content-length", length), (b"content-type", media_type), *headers]


def created(request: Request, collection: str, stored: Stored, status: int = 201) -> Response:
    location = f"{request.scope.get('root_path', '')}/{collection}/{stored.id}"
    return Response(stored.document, status, {"Location": location}, "application/json")


def picture_response(content: bytes, format: PictureFormat) -> Response:
    return Response(content, headers=_PICTURE_HEADERS, media_type=_PICTURE_TYPES[format])
