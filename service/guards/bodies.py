"""Refuses a request body that is too long or too deep, before memory or disk is spent on it."""

from anyio import to_thread
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from service.errors import TooLarge
from service.guards.json_depth import check_depth
from service.limits import Limits

HEADERS = "riata.headers"  # where the scope holds the headers that were judged, by name
GATHERED = "riata.json"  # where the scope holds a JSON body that has passed

_LONG_JSON = 2**22  # past this, checking would hold up other requests for milliseconds


async def bounded(
    scope: Scope, receive: Receive, path: str, headers: dict[bytes, bytes], limits: Limits
) -> Receive:
    """`receive`, held to the limits. JSON is gathered here, as its route would gather it anyway."""
    media_type = headers.get(b"content-type", b"").partition(b";")[0].rstrip().lower()
    # Open Inference clients send JSON under any Content-Type, or none.
    is_inference = path.startswith("/v2/")
    is_json = is_inference or media_type.endswith((b"/json", b"+json"))
    tightest = is_json and limits.max_json_bytes < limits.max_upload_bytes
    limit = limits.max_json_bytes if tightest else limits.max_upload_bytes

    length = headers.get(b"content-length", b"")
    if not length.isdigit() or b"transfer-encoding" in headers:
        receive = _counted(receive, limit, tightest)
    elif int(length) > limit:
        raise _too_long(limit, tightest)
    if not is_json:
        return receive

    body = await _gather(receive)
    text = _json_part(body, headers if is_inference else {})
    if len(text) > _LONG_JSON:
        await to_thread.run_sync(check_depth, text, limits.max_json_depth)
    else:
        check_depth(text, limits.max_json_depth)
    scope[GATHERED] = body
    return _replaying(body, receive)


def _counted(receive: Receive, limit: int, is_json: bool) -> Receive:
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise _too_long(limit, is_json)
        return message

    return counting


async def _gather(receive: Receive) -> bytes:
    chunks = []
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(chunks)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def replay() -> Message:
        if unread:
            return {"type": "http.request", "body": unread.pop(), "more_body": False}
        return await receive()

    return replay


def _json_part(body: bytes, headers: dict[bytes, bytes]) -> bytes:
    """Brackets mean nothing in compressed bytes, or in the raw tensors that may follow JSON."""
    if body.startswith((b"\x1f\x8b", b"\x78")):  # gzip, zlib: no JSON starts so
        return b""
    json_length = headers.get(b"inference-header-content-length", b"")
    return body[: int(json_length[:18])] if json_length.isdigit() else body


def _too_long(limit: int, is_json: bool) -> TooLarge:
    if is_json:
        return TooLarge(
            "json_too_large",
            f"The JSON body is longer than {limit:,} bytes. Send the rows as a CSV, Parquet or "
            "Arrow file, or raise RIATA_MAX_JSON_BYTES.",
        )
    return TooLarge(
        "upload_too_large",
        f"The body is longer than {limit:,} bytes. Compress it, send it as Parquet, "
        "or raise RIATA_MAX_UPLOAD_BYTES.",
    )
