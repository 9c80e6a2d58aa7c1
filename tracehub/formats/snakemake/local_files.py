"""The working directory on the user's own machine, of whose files only the sizes are looked up."""

import base64
import math
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from tracehub.formats.snakemake import metadata

_PATHS_TRIED = 20


class LocalFiles:
    def __init__(self, record: Path, inputs: Collection[str], *, planned: bool) -> None:
        """`record` is a run's log, or a dry run's output, which may be saved anywhere."""
        record = record.absolute()
        homes = [folder.parent for folder in record.parents if folder.name == ".snakemake"]
        folders = homes[:1] or [record.parent, *([Path.cwd()] if planned else [])]
        tried = sorted(inputs)[:_PATHS_TRIED]
        self._folder = max(folders, key=lambda folder: sum(os.path.lexists(folder / file) for file in tried))
        # A file that changed after the run is not the one that the run read.
        self._newest = math.inf if planned else _stat(record).st_mtime
        self.has_metadata = os.path.lexists(self._folder / metadata.FOLDER)
        self.size_of = cache(self._size_of)

    def is_generated(self, file: str) -> bool:
        return os.path.lexists(
            self._folder / metadata.FOLDER / base64.urlsafe_b64encode(file.encode()).decode()
        )

    def _size_of(self, file: str) -> float | None:
        found = _stat(self._folder / file)
        return found.st_size if stat.S_ISREG(found.st_mode) and found.st_mtime <= self._newest else None


def _stat(path: Path) -> os.stat_result:
    with suppress(OSError, ValueError):
        return path.stat()
    return os.stat_result([0] * 10)
