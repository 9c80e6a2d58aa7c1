"""An upload's files as they were sent, kept sealed until a worker reads them."""

import contextlib
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, cast

from tracehub.core.encryption import read_sealed, save_sealed
from tracehub.formats.sources import Source, sent_together

# A relative name, and the content.
NamedFile = tuple[str, IO[bytes]]

_PIECE_BYTES = 2**20


# It has no name on disk, so a killed process leaves nothing of it.
_scratch = partial(tempfile.SpooledTemporaryFile, 16 * 2**20)


def save_raw(name: str, files: Iterable[NamedFile]) -> str:
    with _scratch() as bundle:
        with tarfile.open(fileobj=bundle, mode="w") as archive:
            for file_name, file in files:
                member = tarfile.TarInfo(file_name)
                member.size = file.seek(0, 2)
                file.seek(0)
                archive.addfile(member, file)
        bundle.seek(0)
        return save_sealed(name, iter(partial(bundle.read, _PIECE_BYTES), b""))


@contextlib.contextmanager
def open_raw(name: str) -> Iterator[list[Source]]:
    with _scratch() as bundle:
        for piece in read_sealed(name):
            bundle.write(piece)
        bundle.seek(0)
        with tarfile.open(fileobj=bundle, mode="r:") as archive:
            yield sent_together([(each.name, partial(_open_member, archive, each)) for each in archive])


def _open_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return cast(IO[bytes], archive.extractfile(member))
