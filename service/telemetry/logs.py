"""Logs as JSON lines on standard error."""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

from service.settings.logs import LogSettings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_ATOMIC_WRITE = 4096  # a pipe keeps this much in one piece, so workers' lines do not mingle


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if current := request_id.get():
            line["request_id"] = current
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        extra = {name: value for name, value in vars(record).items() if name not in _NOT_EXTRA}
        return json.dumps(line | extra, default=str, separators=(",", ":"))


def configure(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Libraries stay at warnings: their chatter can quote connection strings and data.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    for name in ("service", "uvicorn"):
        logging.getLogger(name).setLevel(level)
    logging.captureWarnings(True)


class AccessLog:
    """Bypasses `logging` and writes in batches: a record and a write would outweigh a predict."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def add(self, fields: dict[str, object]) -> None:
        line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
        if not self._pending:
            asyncio.get_running_loop().call_later(0.05, self.flush)
        elif len(self._pending) + len(line) > _ATOMIC_WRITE:
            self.flush()
        self._pending += line

    def flush(self) -> None:
        lines, self._pending = self._pending, bytearray()
        with suppress(OSError):  # a full disk or a closed pipe must not stop predictions
            sys.stderr.write(lines.decode())
            sys.stderr.flush()
