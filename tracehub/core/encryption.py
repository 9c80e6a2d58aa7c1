"""Encryption under the hub's keys. A sealed file has one Fernet token on each line."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import zstandard
from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from tracehub.core.keys import load_keys


def seal(data: bytes) -> bytes:
    return cipher().encrypt(data)


def unseal(token: bytes | memoryview) -> bytes:
    return cipher().decrypt(bytes(token))


def save_sealed(name: str, pieces: Iterable[bytes]) -> str:
    """Returns the name under which the file was stored. Each piece is compressed, as a token cannot be."""
    compress = zstandard.ZstdCompressor(level=1).compress
    with tempfile.SpooledTemporaryFile(16 * 2**20) as file:
        for piece in pieces:
            file.write(seal(compress(piece)) + b"\n")
        return default_storage.save(name, File(file))


def read_sealed(name: str, *, skip: int = 0) -> Iterator[bytes]:
    """The pieces that `save_sealed` was given, after the first `skip`."""
    with default_storage.open(name) as file:
        keys = cipher()  # those that open this copy, even if they are replaced before its end
        pieces: Iterator[bytes] = (keys.decrypt(line.rstrip()) for line in iter(file.readline, b""))
        first = list(islice(pieces, 1))
        pieces = islice(chain(first, pieces), skip, None)
        # The first release did not compress. Its files start with a file name, MessagePack or JSON.
        is_compressed = first and first[0].startswith(zstandard.FRAME_HEADER)
        yield from map(zstandard.ZstdDecompressor().decompress, pieces) if is_compressed else pieces


def cipher() -> MultiFernet:
    # Following the file lets a running process take up new keys.
    status = settings.KEYS_FILE.stat()
    return _cipher(settings.KEYS_FILE, (status.st_ino, status.st_mtime_ns))


@lru_cache(maxsize=1)
def _cipher(path: Path, _version: tuple[int, int]) -> MultiFernet:
    return MultiFernet([Fernet(key) for key in load_keys(path)["encryption_keys"]])
