"""Gathering the pieces of each key from a stream of any length, in bounded memory."""

import heapq
import marshal
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import blake2b
from itertools import chain
from typing import IO

from tracehub.formats.limits import MIB

MEMORY_BYTES = 48 * MIB
_ENTRY_OVERHEAD_BYTES = 250
_PARTITIONS = 64
_BLOCK_BYTES = 1 << 17

_Entry = tuple[int, str, list[bytes]]  # where the key first appeared, the key, its pieces


def gather(pieces: Iterable[tuple[str, bytes]], largest: int) -> Iterator[list[bytes]]:
    """Each key's pieces, by first appearance. A key past `largest` bytes has an empty one among them."""
    entries = ((position, key, [piece]) for position, (key, piece) in enumerate(pieces))
    return (its_pieces for _, _, its_pieces in _gather(entries, largest, level=0))


def _gather(entries: Iterator[_Entry], largest: int, level: int) -> Iterator[_Entry]:
    held: dict[str, _Entry] = {}
    size = 0
    for entry in entries:
        size += _size(entry)
        first = held.setdefault(entry[1], entry)
        if first is not entry:
            first[2].extend(entry[2])
        if size > MEMORY_BYTES and len(held) > 1:
            yield from _gather_on_disk(chain(_drain(held), entries), largest, level)
            return
        if size > largest and len(held) == 1:
            first[2][1:] = [b""]
            size = _size(first)
    yield from _drain(held)


def _gather_on_disk(entries: Iterator[_Entry], largest: int, level: int) -> Iterator[_Entry]:
    with ExitStack() as cleanup:
        partitions = [_Tape(cleanup) for _ in range(_PARTITIONS)]
        for entry in entries:
            partitions[blake2b(entry[1].encode()).digest()[level] % _PARTITIONS].write(entry)
        gathered = []
        for partition in partitions:
            gathered.append(_Tape(cleanup))
            for entry in _gather(partition.play(), largest, level + 1):
                gathered[-1].write(entry)
        yield from heapq.merge(*(tape.play() for tape in gathered))


def _size(entry: _Entry) -> int:
    return _ENTRY_OVERHEAD_BYTES + sum(map(len, entry[2]))


def _drain(held: dict[str, _Entry]) -> Iterator[_Entry]:
    return (held.pop(key) for key in list(held))


class _Tape:
    """Entries in a temporary file that has no name, written once and then read once."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._file: IO[bytes] = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._block: list[_Entry] = []
        self._block_size = 0

    def write(self, entry: _Entry) -> None:
        self._block.append(entry)
        self._block_size += _size(entry)
        if self._block_size > _BLOCK_BYTES:
            packed = zlib.compress(marshal.dumps(self._block), 1)
            self._file.write(len(packed).to_bytes(4) + packed)
            self._block, self._block_size = [], 0

    def play(self) -> Iterator[_Entry]:
        with self._file:
            self._file.seek(0)
            while size := int.from_bytes(self._file.read(4)):
                yield from marshal.loads(zlib.decompress(self._file.read(size)))
        last, self._block = self._block, []
        yield from last
