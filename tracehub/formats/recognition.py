"""Sorting the input into groups of files, each for one engine to read."""

import io
import re
from collections.abc import Generator, Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from types import ModuleType
from typing import IO

from tracehub.formats import archives, lookalikes, native, streams
from tracehub.formats.errors import PastLimit, UnreadableFile
from tracehub.formats.files import CANNOT_READ, CUT_SHORT, File
from tracehub.formats.limits import MAX_ARCHIVE_DEPTH, Limits
from tracehub.formats.registry import engine_for
from tracehub.formats.sources import Source
from tracehub.formats.spool import Spool
from tracehub.workflow.problems import Problem
from tracehub.workflow.units import GIB, MIB

# An archive that merely lies in a folder is given up after this much that no engine knows.
_PATIENCE_BYTES = 16 * MIB
# Enough of a member that is itself compressed to give its head.
_PREVIEW_CHUNKS = 4
# A larger member is read from its archive again, as temporary space may be short.
_LARGEST_SPOOLED = GIB
_MOST_HINTS = 5
# FASTQ, FASTA, SAM and VCF fill pipelines' folders, so the engines are not even asked.
_is_sequence_data = re.compile(rb"[@>].*\n[ACGTUNacgtun]{20}|@(?:HD|SQ)\t|##fileformat=VCF").match


@dataclass
class FileGroup:
    engine: ModuleType
    files: list[File] = field(default_factory=list)


class Recognizer:
    def __init__(self, limits: Limits) -> None:
        self.entries: list[FileGroup | Problem] = []  # in input order
        self.foreign: list[str] = []
        self.hints: dict[str, str] = {}  # what some of the foreign files seem to be, with one of each kind
        self._limits = limits
        self._budget = streams.Budget(limits)
        self._spool = Spool()
        self._groups: dict[Hashable, FileGroup] = {}

    def add(self, source: Source) -> None:
        self._add(File(source, self._budget), depth=0)

    def finish(self) -> list[FileGroup | Problem]:
        """A script that merely lies in a folder of runs is no part of the input."""
        groups = [entry for entry in self.entries if isinstance(entry, FileGroup)]
        if all(map(_lies_beside_runs, groups)):
            return self.entries
        self.foreign += [group.files[0].name for group in groups if _lies_beside_runs(group)]
        return [
            entry for entry in self.entries if not (isinstance(entry, FileGroup) and _lies_beside_runs(entry))
        ]

    def _add(self, file: File, depth: int) -> bool:
        """Whether the file held anything for an engine."""
        try:
            if archives.is_archive(file):
                return self._add_archive(file, depth)
            engine = _engine(file)
            if engine is None:
                self._pass_over(file, _why_unknown(file))
                return False
        except UnreadableFile as error:
            if isinstance(error, PastLimit):
                error.file = file.name
                raise
            self.entries.append(Problem("unreadable", error.cause, error.place, file.name))
            return False
        key = (engine, engine.group(file)) if hasattr(engine, "group") else file
        if key not in self._groups:
            self._groups[key] = FileGroup(engine)
            self.entries.append(self._groups[key])
        self._groups[key].files.append(file)
        file.forget_head()
        return True

    def _pass_over(self, file: File, cause: str) -> None:
        if file.source.in_folder and not cause.startswith(CANNOT_READ):
            self.foreign.append(file.name)
            if cause.startswith(lookalikes.NAMED) and len(self.hints) < _MOST_HINTS:
                self.hints.setdefault(cause, file.name)
        else:
            self.entries.append(Problem("unreadable", cause, file=file.name))

    def _add_archive(self, archive: File, depth: int) -> bool:
        if depth == MAX_ARCHIVE_DEPTH:
            raise UnreadableFile(f"archives are nested deeper than the limit of {MAX_ARCHIVE_DEPTH}")
        useful, seen_bytes, foreign_before = False, 0, len(self.foreign)
        with closing(archives.members(archive, self._budget)) as members:
            for position, (name, size, content) in enumerate(members):
                if not archives.is_foreign(name):
                    member = self._member(archive, position, name, size, content)
                    useful |= member is not None and self._add(member, depth + 1)
                seen_bytes += size
                if archive.source.in_folder and not useful and seen_bytes > _PATIENCE_BYTES:
                    break
        if not useful:
            del self.foreign[foreign_before:]
            self._pass_over(archive, archive.damage or "the archive holds no file in a known format")
        elif archive.damage:
            self.entries.append(Problem("unreadable", archive.damage, file=archive.name))
        return useful

    def _member(
        self, archive: File, position: int, name: str, size: int, content: Iterator[bytes]
    ) -> File | None:
        """The member as a file of its own, unless its start shows it to be foreign."""
        name = f"{archive.name}/{name}"
        start = b"".join(islice(content, _PREVIEW_CHUNKS))
        preview = File(Source(name, partial(io.BytesIO, start), True), self._budget)
        if not (archives.is_archive(preview) or _engine(preview)):
            self.foreign.append(preview.name)
            return None
        if size > _LARGEST_SPOOLED and not archives.is_archive(preview):
            return File(Source(name, partial(self._reopen, archive, position), True), self._budget)
        opener, kept = self._spool.keep(chain([start], content))
        member = File(Source(name, opener, True), self._budget)
        member.damage = CUT_SHORT if kept < size else None
        return member

    def _reopen(self, archive: File, position: int) -> IO[bytes]:
        def chunks() -> Generator[bytes, None, None]:
            # The members were counted when they were listed.
            with closing(archives.members(archive, streams.Budget(self._limits))) as members:
                for _, size, content in islice(members, position, position + 1):
                    for chunk in content:
                        size -= len(chunk)
                        yield chunk
                    if size:
                        raise EOFError

        return streams.as_file(chunks())


def _lies_beside_runs(group: FileGroup) -> bool:
    first = group.files[0]
    return first.source.in_folder and first.role in getattr(group.engine, "BESIDE_RUNS", ())


def _engine(file: File) -> ModuleType | None:
    if b"\0" in file.head[:16] or _is_sequence_data(file.head):
        return None
    engine = engine_for(file)
    # JSON that was named and is no engine's is taken as native, whose errors say what it lacks.
    if (
        engine is None
        and not file.source.in_folder
        and file.starts_as_json
        and not lookalikes.why_not_read(file)
    ):
        return native
    return engine


def _why_unknown(file: File) -> str:
    if file.damage:
        return file.damage
    if not file.head.strip():
        return "the file is empty"
    return lookalikes.why_not_read(file) or lookalikes.unknown_format()
