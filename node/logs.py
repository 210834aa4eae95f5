"""One line per event on standard error: text for a terminal, JSON for a collector."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Literal

Format = Literal["auto", "text", "json"]
Level = Literal["debug", "info", "warning", "error"]

logger = logging.getLogger("peermf")


def event(message: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Nothing passed here may depend on what the person rated."""
    logger.log(level, message, extra={"fields": fields})


def warn(message: str, /, **fields: object) -> None:
    event(message, logging.WARNING, **fields)


def debug(message: str, /, **fields: object) -> None:
    event(message, logging.DEBUG, **fields)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level = record.levelname.lower()
        if self._as_json:
            return json.dumps(
                {"time": time, "level": level, "event": record.getMessage(), **fields}, default=str
            )
        # Values may come from peers; JSON's escapes keep them from steering the terminal.
        pairs = (f"{key}={json.dumps(value, default=str)}" for key, value in fields.items())
        return " ".join([time, level, record.getMessage(), *pairs])


def configure(style: Format = "auto", level: Level = "info") -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(style == "json" or (style == "auto" and not sys.stderr.isatty())))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logger.setLevel(level.upper())
