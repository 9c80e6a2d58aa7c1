"""A file that another program appends to."""

import io
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import zstandard

from tracehub.formats import streams
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.limits import LOCAL_LIMITS, MAX_SKIPPED_LINE_BYTES, MAX_ZSTD_RATIO
from tracehub.formats.sources import Source

_PLAIN_BYTES, _COMPRESSED_BYTES = 1 << 22, 1 << 11  # read at a time
_MARK_BYTES = 64
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": partial(zlib.decompressobj, 31),
    zstandard.FRAME_HEADER[:2]: lambda: zstandard.ZstdDecompressor().decompressobj(),
}


class Replaced(Exception):
    """The file no longer holds what was read from it, so it is another run's."""


class GrowingFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._position = self._expanded = 0
        self._mark = b""  # the bytes before `_position`
        self._unfinished = b""  # the last line, until it ends
        self._magic = b""
        self._frame: Any = None
        self._changed_at = time.time()

    @property
    def quiet_s(self) -> float:
        """Since it was last written to."""
        return max(time.time() - self._changed_at, 0)

    def appended(self) -> Iterator[bytes]:
        """The whole lines that are new, many at a time. No handle stays open, and no lock is taken."""
        status = self.path.stat()
        if status.st_size == self._position and status.st_mtime == self._changed_at:
            return
        self._changed_at = status.st_mtime
        with self.path.open("rb") as file:
            self._magic = self._magic if self._position else file.read(2)
            file.seek(self._position - len(self._mark))
            if file.read(len(self._mark)) != self._mark:
                raise Replaced
            is_compressed = self._magic in _DECOMPRESSORS
            if len(self._magic) < 2:
                return
            while piece := file.read(_COMPRESSED_BYTES if is_compressed else _PLAIN_BYTES):
                self._position += len(piece)
                self._mark = (self._mark + piece[-_MARK_BYTES:])[-_MARK_BYTES:]
                text = self._unfinished + (self._expand(piece) if is_compressed else piece)
                end = text.rfind(b"\n") + 1
                self._unfinished = text[end:]
                if len(self._unfinished) > MAX_SKIPPED_LINE_BYTES:
                    raise UnreadableFile("a line does not end", file=self.path.name)
                if end:
                    yield text[:end]

    def _expand(self, piece: bytes) -> bytes:
        parts = []
        try:
            while piece:
                if self._frame is None or self._frame.eof:
                    self._frame = _DECOMPRESSORS[self._magic]()
                parts.append(self._frame.decompress(piece))
                piece = self._frame.unused_data
        except streams.DAMAGE:
            raise UnreadableFile("the compressed data is damaged", file=self.path.name) from None
        self._expanded += sum(map(len, parts))
        streams.check_ratio(self._expanded, self._position, MAX_ZSTD_RATIO)
        return b"".join(parts)


def as_file(name: str, content: bytes) -> File:
    """For the readers, which take files."""
    return File(Source(name, partial(io.BytesIO, content)), streams.Budget(LOCAL_LIMITS))


def on_disk(path: Path) -> File:
    return File(Source(path.as_posix(), lambda: path.open("rb"), True, path), streams.Budget(LOCAL_LIMITS))
