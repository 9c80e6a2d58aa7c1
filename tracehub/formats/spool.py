"""Keeping bytes that can be read only once, such as a pipe's or an archive member's."""

import io
import tempfile
import weakref
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import IO, Any


class Spool:
    """Contents end to end in one temporary file, which has no name and so dies with the process."""

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def keep(self, chunks: Iterable[bytes]) -> tuple[Callable[[], IO[bytes]], int]:
        """How to open what was kept, and its size."""
        start = end = self.file.seek(0, io.SEEK_END)
        for chunk in chunks:
            # Producing a chunk may have read an outer archive from this same file.
            self.file.seek(end)
            end += self.file.write(chunk)
        return lambda: io.BufferedReader(_Slice(self, start, end - start)), end - start


class _Slice(io.RawIOBase):
    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size = spool, start, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._spool.file.seek(self._start + self._position)
        data = self._spool.file.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
