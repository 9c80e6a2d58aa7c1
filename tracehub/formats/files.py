"""One input file as readers see it: expanded, and out of any archive."""

import codecs
import io
import posixpath
import re
from collections.abc import Callable, Generator, Iterator
from functools import cached_property, partial
from typing import IO

from tracehub.formats import streams
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.limits import MAX_DOCUMENT_BYTES, MAX_ROW_LENGTH, MAX_SKIPPED_LINE_BYTES
from tracehub.formats.sources import Source
from tracehub.workflow.units import format_bytes

HEAD_BYTES = 1 << 15
CUT_SHORT = "the file is cut short"
CANNOT_READ = "cannot be read"

_starts_as_json = re.compile(rb"\s*(?:\{|\[\s*(?:[\[{\]]|\Z))").match


def _too_long(limit: int) -> str:
    return f"longer than the limit of {format_bytes(limit)} for one line"


class File:
    """A cut or damaged stream simply ends early, and sets `damage`, which the framework reports."""

    def __init__(self, source: Source, budget: streams.Budget) -> None:
        self.source = source
        # A name that is not UTF-8 could be neither printed nor stored.
        self.name = source.name.encode(errors="backslashreplace").decode()
        self.folder, self.basename = posixpath.split(self.name)
        self.role = ""  # what the engine's `claims` called it
        self.damage: str | None = None
        self._budget = budget
        self._expanded = 0

    @cached_property
    def head(self) -> bytes:
        """The first 32 KiB, without a byte-order mark."""
        with self.open() as stream:
            return stream.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)

    @cached_property
    def head_text(self) -> str:
        return self.head.decode(errors="replace")

    @property
    def starts_as_json(self) -> bool:
        return _starts_as_json(self.head) is not None

    def forget_head(self) -> None:
        vars(self).pop("head", None)
        vars(self).pop("head_text", None)

    def embedded(self, opener: Callable[[], IO[bytes]]) -> "File":
        """Content that this file holds in a field. It expands within the same limits."""
        return File(Source(self.name, opener), self._budget)

    def open(self) -> IO[bytes]:
        """The content from its start. It cannot seek."""
        return streams.as_file(self._chunks())

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            content = stream.read(MAX_DOCUMENT_BYTES + 1)
        if len(content) > MAX_DOCUMENT_BYTES:
            cause = f"larger than the limit of {format_bytes(MAX_DOCUMENT_BYTES)} for one document"
            raise UnreadableFile(cause, file=self.name)
        return content.removeprefix(codecs.BOM_UTF8)

    def read_text(self) -> str:
        return self.read_bytes().decode(errors="replace")

    def lines(self) -> Iterator[str]:
        """Each ends in `\\n`, whatever the file's line ends, except perhaps the last."""
        with io.TextIOWrapper(self.open(), encoding="utf-8-sig", errors="replace") as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_ROW_LENGTH + 1), ""), 1):
                if len(line) > MAX_ROW_LENGTH:
                    raise UnreadableFile(_too_long(MAX_ROW_LENGTH), f"line {number}", self.name)
                yield line

    def byte_lines(self, limit: int) -> Iterator[bytes]:
        """Of a line longer than `limit`, only the first `limit` + 1 bytes."""
        with self.open() as stream:
            for number, line in enumerate(iter(partial(stream.readline, limit + 1), b""), 1):
                length, end = len(line), line
                while length > limit and end and not end.endswith(b"\n"):
                    end = stream.readline(streams.CHUNK_BYTES)
                    length += len(end)
                    if length > MAX_SKIPPED_LINE_BYTES:
                        raise UnreadableFile(_too_long(limit), f"line {number}", self.name)
                yield line

    def _chunks(self) -> Generator[bytes, None, None]:
        try:
            with self.source.open() as raw:
                stream = streams.as_file(streams.chunks_of(raw))
                expanded = streams.expand(stream)
                yield from streams.chunks_of(stream) if expanded is None else self._charged(expanded)
        except EOFError:
            self.damage = CUT_SHORT
        except streams.DAMAGE:
            self.damage = "the compressed data is damaged"
        except IsADirectoryError:
            self.damage = "the folder holds no files to read"
        except OSError as error:
            self.damage = f"{CANNOT_READ}: {error.strerror or type(error).__name__}"

    def _charged(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        position = 0
        for chunk in chunks:
            position += len(chunk)
            # Reading a file again costs no more of the budget.
            if position > self._expanded:
                self._budget.expand(position - self._expanded)
                self._expanded = position
            yield chunk
