"""Responses whose JSON was rendered elsewhere."""

from fastapi import Request, Response

from service.storage.documents import Stored


def rendered(document: bytes) -> Response:
    return Response(document, media_type="application/json")


def created(request: Request, collection: str, stored: Stored, status: int = 201) -> Response:
    location = f"{request.scope.get('root_path', '')}/{collection}/{stored.id}"
    return Response(stored.document, status, {"Location": location}, "application/json")
