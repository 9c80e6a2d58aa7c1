"""The members of tar and zip archives. Their names are labels: nothing is written under them."""

import posixpath
import tarfile
import zipfile
from collections.abc import Generator, Iterator
from itertools import pairwise
from typing import IO, Any

from tracehub.formats import streams
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import CUT_SHORT, File
from tracehub.formats.folders import is_foreign_folder
from tracehub.formats.limits import MAX_ARCHIVE_INDEX_BYTES, MAX_DEFLATE_RATIO
from tracehub.workflow.units import format_bytes

Member = tuple[str, int, Iterator[bytes]]  # its name, size and content

_DAMAGED = "the archive is cut short or damaged"
_INDEX_TOO_LARGE = f"the archive's index is larger than the limit of {format_bytes(MAX_ARCHIVE_INDEX_BYTES)}"
_ERRORS = (tarfile.TarError, zipfile.BadZipFile, EOFError, ValueError, OSError, RuntimeError, *streams.DAMAGE)


def is_archive(file: File) -> bool:
    return _is_zip(file) or file.head[257:263] in (b"ustar\0", b"ustar ")


def members(archive: File, budget: streams.Budget) -> Generator[Member, None, None]:
    """A member's content can be read until the next member is asked for. Damage ends the list."""
    try:
        for name, size, content in (_zip_members if _is_zip(archive) else _tar_members)(archive, budget):
            yield posixpath.normpath(name.replace("\\", "/")).lstrip("/"), size, _guarded(archive, content)
    except _ERRORS:
        archive.damage = archive.damage or _DAMAGED


def is_foreign(name: str) -> bool:
    """An archive's top folder was chosen by its maker, so it counts whatever its name."""
    *folders, basename = name.split("/")
    return basename.startswith("._") or any(is_foreign_folder(*pair) for pair in pairwise(folders))


def _is_zip(file: File) -> bool:
    return file.head.startswith(b"PK\x03\x04")


def _guarded(archive: File, content: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from content
    except _ERRORS:
        archive.damage = archive.damage or _DAMAGED


class _BoundedTarInfo(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile reads a long name or a pax header whole. This is its hook for subclasses.
        if not self.isreg() and self.size > MAX_ARCHIVE_INDEX_BYTES:
            raise UnreadableFile(_INDEX_TOO_LARGE)
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_members(archive: File, budget: streams.Budget) -> Iterator[Member]:
    with archive.open() as stream, tarfile.open(fileobj=stream, mode="r|", tarinfo=_BoundedTarInfo) as tar:
        for member in tar:
            budget.count_member()
            if member.isreg() and not member.issparse():
                yield member.name, member.size, _tar_content(tar, member)
        # A whole archive ends with blocks of zeros, where tarfile also accepts a cut header.
        if tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE:
            archive.damage = CUT_SHORT


def _tar_content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    # `extractfile` would drop what precedes a cut.
    left = member.size
    while left:
        chunk = tar.fileobj.read(min(left, streams.CHUNK_BYTES))
        if not chunk:
            raise EOFError
        left -= len(chunk)
        yield chunk


class _BoundedReads:
    """zipfile reads an archive's index in one call, and builds an object for each entry."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int = -1) -> bytes:
        if size > MAX_ARCHIVE_INDEX_BYTES:
            raise UnreadableFile(_INDEX_TOO_LARGE)
        return self._stream.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _zip_members(archive: File, budget: streams.Budget) -> Iterator[Member]:
    with archive.source.open() as stream, zipfile.ZipFile(_BoundedReads(stream)) as zipped:
        for member in zipped.infolist():
            budget.count_member()
            # zipfile cannot cap what the other methods expand to.
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                archive.damage = "holds files that are encrypted, or not compressed by deflate: zip them anew"
            elif not member.filename.endswith("/"):
                yield member.filename, member.file_size, _zip_content(zipped, member, budget)


def _zip_content(zipped: zipfile.ZipFile, member: zipfile.ZipInfo, budget: streams.Budget) -> Iterator[bytes]:
    streams.check_ratio(member.file_size, member.compress_size, MAX_DEFLATE_RATIO)
    with zipped.open(member) as stream:
        for chunk in streams.chunks_of(stream):
            budget.expand(len(chunk))
            yield chunk
