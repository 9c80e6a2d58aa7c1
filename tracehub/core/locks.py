"""Locks between the processes that share a data folder. One ends with its process, however that ends."""

import contextlib
import fcntl
from collections.abc import Iterator

from django.conf import settings


@contextlib.contextmanager
def locked(name: str, *, shared: bool = False) -> Iterator[None]:
    with (settings.DATA_DIR / f"{name}.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
