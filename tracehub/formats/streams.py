"""Expanding gzip and zstd piece by piece, within a budget."""

import gzip
import io
import zlib
from collections.abc import Generator, Iterator
from functools import partial
from typing import IO, Any

import zstandard

from tracehub.formats.errors import PastLimit, UnreadableFile
from tracehub.formats.limits import (
    MAX_ARCHIVE_MEMBERS,
    MAX_DEFLATE_RATIO,
    MAX_ZSTD_RATIO,
    RATIO_FLOOR_BYTES,
    Limits,
)
from tracehub.workflow.units import format_bytes

CHUNK_BYTES = 1 << 16
DAMAGE = (zlib.error, gzip.BadGzipFile, zstandard.ZstdError)
# zstandard cannot cap what one call returns, and this much input expands to 16 MiB at most.
_ZSTD_PIECE_BYTES = 512


class Budget:
    """What all the files of one reading have used of the limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._expanded = 0
        self._members = 0

    def expand(self, size: int) -> None:
        self._expanded += size
        if self._expanded > self._limits.expanded_bytes:
            raise PastLimit(f"expands to more than the limit of {format_bytes(self._limits.expanded_bytes)}")

    def count_member(self) -> None:
        self._members += 1
        if self._members > MAX_ARCHIVE_MEMBERS:
            raise PastLimit(f"more than the limit of {MAX_ARCHIVE_MEMBERS:,} files in archives")


def chunks_of(stream: IO[bytes]) -> Generator[bytes, None, None]:
    yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def expand(stream: io.BufferedReader) -> Iterator[bytes] | None:
    """The content of a compressed stream, which raises `EOFError` at a cut; `None` for a plain one."""
    magic = stream.peek(4)[:4]
    if magic.startswith(b"\x1f\x8b"):
        chunks = iter(partial(gzip.GzipFile(fileobj=stream, mode="rb").read1, CHUNK_BYTES), b"")
        return _within_ratio(chunks, stream, MAX_DEFLATE_RATIO)
    # pzstd starts with a skippable frame.
    if magic in (zstandard.FRAME_HEADER, b"\x50\x2a\x4d\x18"):
        return _within_ratio(_expand_zstd(stream), stream, MAX_ZSTD_RATIO)
    return None


def check_ratio(expanded: int, compressed: int, limit: int) -> None:
    if expanded > max(RATIO_FLOOR_BYTES, limit * compressed):
        raise UnreadableFile(f"expands to more than the limit of {limit:,} times its size")


def _within_ratio(chunks: Iterator[bytes], compressed: IO[bytes], limit: int) -> Iterator[bytes]:
    expanded = 0
    for chunk in chunks:
        expanded += len(chunk)
        check_ratio(expanded, compressed.tell(), limit)
        yield chunk


def _expand_zstd(stream: IO[bytes]) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    while piece := stream.read(_ZSTD_PIECE_BYTES):
        while piece:
            if frame.eof:
                frame = decompressor.decompressobj()
            yield frame.decompress(piece)
            piece = frame.unused_data
    if not frame.eof:
        raise EOFError


def as_file(chunks: Generator[bytes, None, None]) -> io.BufferedReader:
    return io.BufferedReader(_ChunkReader(chunks), CHUNK_BYTES)


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._chunks = chunks
        self._left = memoryview(b"")
        self._position = 0

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left:
            self._left = memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._left))
        buffer[:size] = self._left[:size]
        self._left = self._left[size:]
        self._position += size
        return size

    def close(self) -> None:
        self._chunks.close()
        super().close()
