"""Measuring a run's input on this machine."""

import os
from collections.abc import Iterable

from tracehub.client.errors import ClientError, explain
from tracehub.formats import input_sizes
from tracehub.formats.errors import UnreadableFile
from tracehub.workflow.types import Metadata

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def measure_input(paths: Paths) -> Metadata:
    """The `samples` and `input_bytes` of files, folders or a sample sheet."""
    try:
        return input_sizes.measure_input([paths] if isinstance(paths, str | os.PathLike) else paths)
    except UnreadableFile as fault:
        raise ClientError(": ".join(filter(None, (fault.file, fault.place, fault.cause)))) from None
    except OSError as error:
        raise ClientError(explain(error)) from None
