"""One ASGI layer names, times, counts and logs each request."""

import asyncio
import itertools
import re
import secrets
import sys
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from time import perf_counter, time
from typing import Any

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.settings.logs import LogSettings
from service.telemetry import logs
from service.telemetry.metrics import count_requests

FLUSH_SECONDS = 0.02  # how long a request may wait to be counted and logged

_USABLE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_CALLER_LEFT = 499  # as nginx logs it
_ATOMIC_WRITE = 4096  # a pipe keeps this much in one piece, so workers' lines do not mingle


def wrap(app: ASGIApp, settings: LogSettings) -> ASGIApp:
    logs.configure(settings)
    finished = _FinishedRequests(settings.access_log and settings.log_level in ("debug", "info"))
    worker = secrets.token_hex(6).encode()
    new_ids = (b"%s-%x" % (worker, number) for number in itertools.count(1))

    async def observed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":

            async def flush_and_send(message: Message) -> None:
                finished.flush()  # The server exits once it hears that shutdown is complete.
                await send(message)

            return await app(scope, receive, flush_and_send)
        started, status = perf_counter(), _CALLER_LEFT
        raw_id = _callers_id(scope) or next(new_ids)
        logs.request_id.set(request_id := raw_id.decode())

        def send_with_id(message: Message) -> Any:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", raw_id)]
            return send(message)

        try:
            return await app(scope, receive, send_with_id)
        except Exception:
            status = 500
            raise
        finally:
            finished.add(scope, request_id, status, perf_counter() - started)

    return observed


class _FinishedRequests:
    """Counts and logs requests in batches. One at a time, that would outweigh a prediction."""

    def __init__(self, logged: bool) -> None:
        self._logged = logged
        self._pending: list[tuple[Any, ...]] = []

    def add(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        # No header and no query string is kept, since either may hold a key.
        request = scope["method"], scope["path"], scope.get("route"), scope.get("client")
        self._pending.append((request, request_id, status, seconds, time()))

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        durations, lines = defaultdict(list), b""
        for (method, path, route, client), request_id, status, seconds, ended in pending:
            durations[method, getattr(route, "path", "other"), status].append(seconds)
            if not self._logged:
                continue
            fields = {
                "time": datetime.fromtimestamp(ended, UTC),
                "level": "info",
                "logger": "service.access",
                "request_id": request_id,
                "method": method,
                "path": path[:300],
                "status": status,
                "duration_ms": int(seconds * 1e6) / 1000,
                "client": client[0] if client else None,
            }
            line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
            if len(lines) + len(line) > _ATOMIC_WRITE:
                _write(lines)
                lines = b""
            lines += line
        _write(lines)
        for labels, each in durations.items():
            count_requests(*labels, each)


def _callers_id(scope: Scope) -> bytes | None:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return value
    return None


def _write(lines: bytes) -> None:
    with suppress(OSError):  # A full disk or a closed pipe must not stop predictions.
        sys.stderr.write(lines.decode())
        sys.stderr.flush()
