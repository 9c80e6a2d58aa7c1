"""Where input comes from: files that were named, and files found in folders."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tracehub.formats.folders import is_foreign_folder
from tracehub.formats.spool import Spool
from tracehub.formats.streams import chunks_of


@dataclass(frozen=True)
class Source:
    name: str  # a POSIX path, which groups a run's files and labels messages; nothing is opened by it
    open: Callable[[], IO[bytes]]  # gives a fresh, seekable file
    in_folder: bool = False  # found rather than named, so it may well hold something else
    # Only on its owner's machine, where a reader may look up the sizes of the files that it names.
    path: Path | None = None


def from_paths(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """A path that cannot be opened is still a source, and reading it reports why."""
    sources: list[Source] = []
    for path in map(Path, paths):
        if os.path.isdir(path):  # noqa: PTH112 (the methods of `Path` raise where access is denied)
            found = [Source(file.as_posix(), _opener(file), True, file) for file in _walk(path)]
            sources += found or [Source(path.as_posix(), _opener(path))]
        elif os.path.exists(path) and path.is_fifo():  # noqa: PTH110
            # A pipe gives its bytes once, and readers look at a file's head before they read it.
            with path.open("rb") as pipe:
                sources.append(Source(path.as_posix(), Spool().keep(chunks_of(pipe))[0], path=path))
        else:
            sources.append(Source(path.as_posix(), _opener(path), path=path))
    return sources


def sent_together(files: Collection[tuple[str, Callable[[], IO[bytes]]]]) -> list[Source]:
    """Several files are as if found in a folder, where others may lie beside a run's own."""
    in_order = sorted(files, key=lambda file: natural_order(file[0]))
    return [Source(name, opener, len(files) > 1) for name, opener in in_order]


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `part_2` before `part_10`."""
    parts = re.split(r"([0-9]{1,30})", name)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _is_environment(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in ("conda-meta", "pyvenv.cfg"))


def _walk(folder: Path) -> Iterator[Path]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name))
    except OSError:
        yield folder
        return
    for entry in entries:
        path = folder / entry.name
        # Links to folders are not followed: they lead to reference data, or in a circle.
        if entry.is_dir(follow_symlinks=False):
            if not (is_foreign_folder(folder.name, entry.name) or _is_environment(path)):
                yield from _walk(path)
        elif os.path.isfile(path):  # noqa: PTH113
            yield path
