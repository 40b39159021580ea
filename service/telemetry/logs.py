"""Logs as JSON lines on standard error."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from service.settings.logs import LogSettings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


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
