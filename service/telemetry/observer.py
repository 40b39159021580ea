"""One ASGI layer that names, times, counts and logs each request."""

import itertools
import re
import secrets
from datetime import UTC, datetime
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.settings.logs import LogSettings
from service.telemetry import logs
from service.telemetry.metrics import count_request

_USABLE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_CALLER_LEFT = 499  # as nginx logs it


def wrap(app: ASGIApp, settings: LogSettings) -> ASGIApp:
    logs.configure(settings)
    access_log = logs.AccessLog()
    logs_requests = settings.access_log and settings.log_level in ("debug", "info")
    worker = secrets.token_hex(6).encode()
    new_ids = (b"%s-%x" % (worker, number) for number in itertools.count(1))

    async def observed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, _flushing(access_log, send))
        started, status = perf_counter(), _CALLER_LEFT
        raw_id = _callers_id(scope) or next(new_ids)
        logs.request_id.set(request_id := raw_id.decode())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", raw_id)]
            await send(message)

        try:
            return await app(scope, receive, send_with_id)
        except Exception:
            status = 500
            raise
        finally:
            seconds = perf_counter() - started
            route = getattr(scope.get("route"), "path", "other")
            count_request(scope["method"], route, status, seconds)
            if logs_requests:
                access_log.add(_line(scope, request_id, status, seconds))

    return observed


def _callers_id(scope: Scope) -> bytes | None:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return value
    return None


def _line(scope: Scope, request_id: str, status: int, seconds: float) -> dict[str, object]:
    """No header and no query string: either may hold a key."""
    return {
        "time": datetime.now(UTC),
        "level": "info",
        "logger": "service.access",
        "request_id": request_id,
        "method": scope["method"],
        "path": scope["path"][:300],
        "status": status,
        "duration_ms": int(seconds * 1e6) / 1000,
        "client": (scope.get("client") or [None])[0],
    }


def _flushing(access_log: logs.AccessLog, send: Send) -> Send:
    """Write the last lines before the server hears that shutdown is complete."""

    async def flush_and_send(message: Message) -> None:
        access_log.flush()
        await send(message)

    return flush_and_send
