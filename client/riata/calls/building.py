"""The pieces that calls are made of."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import orjson

from riata import tables
from riata.exchange import Call, Request, in_pieces

Options = Mapping[str, Any]

AS_JOB = {"Prefer": "respond-async"}
_JSON = {"Content-Type": "application/json"}
_LONGEST_PAGE = 1000


def path(*parts: str) -> str:
    if any(part in ("", ".", "..") or "/" in part for part in parts):
        raise ValueError('An id or a name cannot be empty, be "." or "..", or hold a slash.')
    return "".join("/" + quote(part, safe=":@") for part in parts)


def fetch(request: Request) -> Call[Any]:
    return orjson.loads((yield request).content)


def pages(route: str, limit: int | None, **filters: str | None) -> Call[list[Any]]:
    items: list[Any] = []
    cursor = None
    while limit is None or len(items) < limit:
        size = _LONGEST_PAGE if limit is None else min(limit - len(items), _LONGEST_PAGE)
        page = yield from fetch(Request("GET", route, {"limit": size, "cursor": cursor, **filters}))
        items += page["items"]
        if not (cursor := page["next"]):
            break
    return items


def idempotent(key: str | None = None) -> dict[str, str]:
    """Gives every attempt the same key, so that a retry gets what the first attempt made."""
    return {"Idempotency-Key": key or uuid.uuid4().hex}


def with_json(request: Request, document: Options) -> Request:
    return replace(request, headers={**request.headers, **_JSON}, content=tables.as_json(document))


def with_table(request: Request, table: tables.Upload, read: Options | None) -> Request:
    params = {**request.params, **table.read, **(read or {})}
    if isinstance(table.file, bytes) and request.files is None:
        headers = {**request.headers, "Content-Type": "application/octet-stream"}
        return replace(request, params=params, headers=headers, content=table.file)
    file = in_pieces(table.file)
    files = {**(request.files or {}), "file": (table.filename, file, "application/octet-stream")}
    return replace(request, params=params, files=files)
