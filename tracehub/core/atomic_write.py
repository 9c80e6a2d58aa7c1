import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

DRAFT = "draft-"


@contextlib.contextmanager
def private_file(path: Path, *, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all, survives a crash, and only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(prefix=DRAFT, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        (os.replace if overwrite else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
