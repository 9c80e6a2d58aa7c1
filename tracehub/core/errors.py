"""Saying what went wrong without quoting a user's data."""

import errno

from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError
from kombu.exceptions import OperationalError as BrokerError

# Trouble with the database or the disk, which may pass.
PASSING = (OperationalError, InterfaceError, OSError)
DISK_FULL = "The disk is full."


class NewerFormat(Exception):
    def __init__(self, subject: object, version: int, known: int) -> None:
        super().__init__(
            f"{subject} has format version {version}, and this release reads up to {known}. Upgrade TraceHub."
        )


def describe(error: BaseException) -> str:
    if _is_full_disk(error):
        return DISK_FULL
    if isinstance(error, OSError) and error.errno:
        return f"{error.strerror}."
    if isinstance(error, OperationalError | InterfaceError | BrokerError):
        source = "Broker" if isinstance(error, BrokerError) else "Database"
        return f"{source} error: {str(error).partition(chr(10))[0]}"
    if isinstance(error, NewerFormat | ImportError | ImproperlyConfigured):
        return str(error)
    return f"Internal error ({type(error).__name__}); the log has the place."


def _is_full_disk(error: BaseException | None) -> bool:
    return error is not None and (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"
        or getattr(error, "sqlstate", None) == "53100"  # PostgreSQL's disk_full
        or _is_full_disk(error.__cause__ or error.__context__)
    )
