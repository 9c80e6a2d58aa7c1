"""Gathering the pieces of each key from a stream of any length, in bounded memory."""

import heapq
import marshal
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from hashlib import blake2b
from itertools import chain, compress
from typing import IO

import zstandard

from tracehub.formats.limits import MIB

MEMORY_BYTES = 16 * MIB
_ENTRY_OVERHEAD_BYTES = 250
_PARTITIONS = 64
_BLOCK_BYTES = 1 << 16
_SLOTS = 1 << 25  # of `_Repeats`: among 4 million keys, one in eight shares its slot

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
            on_disk = _gather_in_partitions if level else _gather_repeats
            yield from on_disk(chain(_drain(held), entries), largest, level)
            return
        if size > largest and len(held) == 1:
            first[2][1:] = [b""]
            size = _size(first)
    yield from _drain(held)


def _gather_repeats(entries: Iterator[_Entry], largest: int, level: int) -> Iterator[_Entry]:
    """Most keys come once, and need only wait in order."""
    with ExitStack() as cleanup:
        tape, repeats = _Tape(cleanup), _Repeats()
        for entry in entries:
            repeats.note(entry[1], tape.write(entry) > largest)
        # A byte for each entry spares the second play from asking again.
        is_lone = bytearray()
        gathered = _gather(repeats.among(tape.play(), is_lone), largest, level + 1)
        # The first play of the tape ends before `gathered` gives anything, and so before the second starts.
        yield from heapq.merge(gathered, compress(tape.play(), is_lone))


def _gather_in_partitions(entries: Iterator[_Entry], largest: int, level: int) -> Iterator[_Entry]:
    with ExitStack() as cleanup:
        partitions = [_Tape(cleanup) for _ in range(_PARTITIONS)]
        for entry in entries:
            partitions[blake2b(entry[1].encode()).digest()[level] % _PARTITIONS].write(entry)
        gathered = []
        for partition in partitions:
            gathered.append(_Tape(cleanup))
            for entry in _gather(partition.play(), largest, level + 1):
                gathered[-1].write(entry)
            partition.close()
        yield from heapq.merge(*(tape.play() for tape in gathered))


def _size(entry: _Entry) -> int:
    return _ENTRY_OVERHEAD_BYTES + sum(map(len, entry[2]))


def _drain(held: dict[str, _Entry]) -> Iterator[_Entry]:
    return (held.pop(key) for key in list(held))


class _Repeats:
    """Holds every key that was noted twice, and by chance some others, in memory of a fixed size."""

    def __init__(self) -> None:
        self._once, self._twice = bytearray(_SLOTS // 8), bytearray(_SLOTS // 8)

    def note(self, key: str, for_certain: bool) -> None:
        slot = hash(key) % _SLOTS
        byte, bit = slot >> 3, 1 << (slot & 7)
        if for_certain or self._once[byte] & bit:
            self._twice[byte] |= bit
        self._once[byte] |= bit

    def among(self, entries: Iterator[_Entry], is_lone: bytearray) -> Iterator[_Entry]:
        """Those whose key it holds. `is_lone` gains a flag for each of all."""
        for entry in entries:
            slot = hash(entry[1]) % _SLOTS
            is_held = self._twice[slot >> 3] >> (slot & 7) & 1
            is_lone.append(not is_held)
            if is_held:
                yield entry


class _Tape:
    """Entries in a temporary file that has no name. All are written before any is played."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._file: IO[bytes] = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._block: list[_Entry] = []
        self._block_size = 0

    def write(self, entry: _Entry) -> int:
        """Returns the entry's size."""
        self._block.append(entry)
        self._block_size += (size := _size(entry))
        if self._block_size > _BLOCK_BYTES:
            self._flush()
        return size

    def play(self) -> Iterator[_Entry]:
        if self._block:
            self._flush()
        self._file.seek(0)
        while size := int.from_bytes(self._file.read(4)):
            yield from marshal.loads(zstandard.decompress(self._file.read(size)))

    def close(self) -> None:
        self._file.close()

    def _flush(self) -> None:
        packed = zstandard.compress(marshal.dumps(self._block), 1)
        self._file.write(len(packed).to_bytes(4) + packed)
        self._block, self._block_size = [], 0
