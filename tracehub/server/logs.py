"""One JSON object on each line, from every process."""

import logging
import re
import traceback
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from tracehub.core.errors import describe
from tracehub.core.request_ids import request_id

_OWN_FIELDS = ("method", "route", "status", "milliseconds")
_MALFORMED_REQUEST = "Invalid request"
# The path of a reset or an invitation is a key to the account.
_SECRET_LINK = re.compile(r"(/|%2F)(reset|join)(/|%2F)[\w/%-]+")


class Formatter(JsonFormatter):
    """Keeps to fields of our choosing. An exception's message, a path or a header could hold a user's data."""

    def add_fields(self, log_data: dict[str, Any], record: logging.LogRecord, _message: Any) -> None:
        log_data.update(
            time=self.formatTime(record, "%Y-%m-%dT%H:%M:%S%z"),
            level=record.levelname,
            logger=record.name,
            request_id=request_id.get(),
            message=_SECRET_LINK.sub(r"/\2/[secret]", record.message),
        )
        if record.name.startswith("tracehub."):
            log_data.update({name: getattr(record, name) for name in _OWN_FIELDS if hasattr(record, name)})
        elif record.exc_info:
            # Django, Celery and gunicorn put the path, or the exception's message, into their own.
            log_data["message"] = "An exception was raised"
        elif record.message.startswith(_MALFORMED_REQUEST):
            log_data["message"] = _MALFORMED_REQUEST  # gunicorn goes on to quote it
        if record.exc_info and (error := record.exc_info[1]):
            log_data.update(error=describe(error), frames="".join(traceback.format_tb(error.__traceback__)))


def has_exception(record: logging.LogRecord) -> bool:
    """Of Django's lines about failed requests, only these add to the middleware's."""
    return bool(record.exc_info)
