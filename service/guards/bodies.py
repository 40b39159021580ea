"""Unpacks a request's body, and refuses one that is too long or too deep before it costs much."""

import asyncio
import io
import zlib
from collections.abc import AsyncIterator

from anyio import to_thread
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from service.errors import Invalid, TooLarge
from service.json_text import check_depth
from service.limits import Limits
from service.memory import budget

HEADERS = "riata.headers"  # where the scope holds the headers that were judged, by name
GATHERED = "riata.json"  # where the scope holds a JSON body that has passed
RESERVED = "riata.reserved"  # where the scope holds the bytes of the budget that its body took

_COPIES = 4  # Answering JSON takes at most so many times its length, in all processes.
_FREE_BYTES = 2**23  # A shorter body needs no reservation.
_LONG_JSON = 2**22  # past this, checking would hold up other requests for milliseconds
_UNPACKED_CHUNK = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_ADVICE = {
    "max_json_bytes": ("json_too_large", "Send the rows as a CSV, Parquet or Arrow file"),
    "max_upload_bytes": ("upload_too_large", "Compress it, send it as Parquet"),
    "max_decompressed_bytes": ("upload_too_large", "Send it as Parquet"),
}


async def bounded(
    scope: Scope, receive: Receive, path: str, headers: dict[bytes, bytes], limits: Limits
) -> Receive:
    """Wraps `receive` to enforce the limits. A JSON body is read whole here, for its route."""
    media_type = headers.get(b"content-type", b"").partition(b";")[0].rstrip().lower()
    says_json = media_type.endswith((b"/json", b"+json"))
    # Open Inference clients send JSON under any Content-Type, or none.
    is_inference = path.startswith("/v2/")
    is_json = says_json or is_inference
    tightest = is_json and limits.max_json_bytes < limits.max_upload_bytes
    setting = "max_json_bytes" if tightest else "max_upload_bytes"

    length = headers.get(b"content-length", b"")
    if not length.isdigit() or b"transfer-encoding" in headers:
        receive = _counted(receive, limits, setting)
    elif int(length) > getattr(limits, setting):
        raise _too_long(limits, setting)
    if b"content-encoding" in headers and _is_compressed(headers[b"content-encoding"]):
        headers.pop(b"content-length", None)  # it no longer says how much the route will get
        setting = "max_json_bytes" if is_json else "max_decompressed_bytes"
        receive = _counted(_unpacking(receive), limits, setting)
    if not is_json:
        return receive

    declared = b"content-length" in headers and length.isdigit()
    body = await _gather(scope, receive, int(length) if declared else limits.max_json_bytes)
    json_length = headers.get(b"inference-header-content-length", b"") if is_inference else b""
    if body.startswith(_GZIP_MAGIC) and not json_length:  # a .json.gz file, sent as it is
        unpacking = _unpacking(_replaying(body, receive))
        body = await _gather(
            scope, _counted(unpacking, limits, "max_json_bytes"), limits.max_json_bytes
        )
    # Brackets mean nothing in the raw tensors that may follow the JSON.
    text = body[: int(json_length[:18])] if json_length.isdigit() else body
    if len(text) > _LONG_JSON:
        await to_thread.run_sync(check_depth, text, limits.max_json_depth)
    else:
        check_depth(text, limits.max_json_depth)
    scope[GATHERED] = body
    return _replaying(body, receive)


def _counted(receive: Receive, limits: Limits, setting: str) -> Receive:
    room = getattr(limits, setting)

    async def counting() -> Message:
        nonlocal room
        message = await receive()
        if (room := room - len(message.get("body", b""))) < 0:
            raise _too_long(limits, setting)
        return message

    return counting


def _is_compressed(encoding: bytes) -> bool:
    """Tells whether to unpack. An unknown word passes, since some clients name a charset here."""
    if (encoding := encoding.lower()) in (b"br", b"zstd", b"compress"):
        detail = f"The service cannot unpack {encoding.decode()}. Use gzip or deflate."
        raise Invalid("unsupported_content_encoding", detail)
    return encoding in (b"gzip", b"x-gzip", b"deflate")


def _unpacking(receive: Receive) -> Receive:
    async def messages() -> AsyncIterator[Message]:
        unpacker, more = None, True
        while more:
            if (message := await receive())["type"] == "http.disconnect":
                raise ClientDisconnect
            packed, more, chunk = message.get("body", b""), message.get("more_body", False), b""
            while packed or len(chunk) == _UNPACKED_CHUNK:
                if unpacker is None or (unpacker.eof and packed):  # gzip may have several members
                    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # gzip's header or zlib's
                try:
                    chunk = await to_thread.run_sync(unpacker.decompress, packed, _UNPACKED_CHUNK)
                except zlib.error:
                    raise _damaged() from None
                packed = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
                yield {"type": "http.request", "body": chunk, "more_body": True}
        if unpacker and not unpacker.eof:
            raise _damaged()
        yield {"type": "http.request", "body": b"", "more_body": False}

    unpacked = messages()

    async def unpacking() -> Message:
        return await anext(unpacked, None) or await receive()

    return unpacking


async def _gather(scope: Scope, receive: Receive, most: int) -> bytes:
    """Reads the body, of at most `most` bytes. A long one waits for room in the memory budget."""
    body = io.BytesIO()  # It grows in place, where joining the chunks would hold them twice.
    while (message := await receive())["type"] != "http.disconnect":
        chunk, more = message.get("body", b""), message.get("more_body")
        if not more and not body.tell() and len(chunk) <= _FREE_BYTES:
            return chunk
        body.write(chunk)
        if body.tell() > _FREE_BYTES:
            budget.require(_COPIES * body.tell(), "Send the rows as a CSV, Parquet or Arrow file")
            if RESERVED not in scope:
                await _reserve(scope, int(min(most, budget.capacity / _COPIES)))
        if not more:
            return body.getvalue()
    raise ClientDisconnect


async def _reserve(scope: Scope, size: int) -> None:
    """Waits until all the copies would fit, and holds one. A worker reserves its own."""
    while not budget.try_reserve(_COPIES * size):
        await asyncio.sleep(0.05)
    budget.try_reserve((1 - _COPIES) * size)
    scope[RESERVED] = size


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def replay() -> Message:
        if unread:
            return {"type": "http.request", "body": unread.pop(), "more_body": False}
        return await receive()

    return replay


def _damaged() -> Invalid:
    detail = (
        "The body is not valid gzip or deflate. Compress it again, or send it plain with no "
        "Content-Encoding."
    )
    return Invalid("damaged_file", detail)


def _too_long(limits: Limits, setting: str) -> TooLarge:
    code, advice = _ADVICE[setting]
    detail = f"The body holds over {getattr(limits, setting):,} bytes. {advice}"
    return TooLarge(code, f"{detail}, or raise RIATA_{setting.upper()}.")
