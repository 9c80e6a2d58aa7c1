import logging
import re

from pythonjsonlogger.json import JsonFormatter

_SECRET_LINK = re.compile(r"(/|%2F)(reset|join)(/|%2F)[\w/%-]+")


class RedactingFormatter(JsonFormatter):
    """Django logs a failed request's path, and that of a reset or an invitation is a key to the account."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET_LINK.sub(r"/\2/[secret]", super().format(record))
