"""Responses whose JSON was rendered elsewhere."""

from fastapi import Request, Response

from service.storage.documents import Stored

_JSON = b"content-type", b"application/json"


class Rendered(Response):
    """A 200 whose JSON is ready. Starlette's constructor takes several times as long."""

    status_code, background = 200, None

    def __init__(self, body: bytes, *headers: tuple[bytes, bytes]) -> None:
        self.body, length = body, b"%d" % len(body)
        self.raw_headers = [(b"content-length", length), _JSON, *headers]


def created(request: Request, collection: str, stored: Stored, status: int = 201) -> Response:
    location = f"{request.scope.get('root_path', '')}/{collection}/{stored.id}"
    return Response(stored.document, status, {"Location": location}, "application/json")
