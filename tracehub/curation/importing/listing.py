"""The list of published runs: a CSV file with a row for each file."""

import csv
import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import httpx

from tracehub.accounts.errors import Refused

SHIPPED = Path(__file__).with_name("published_runs.csv")
GITHUB = "https://raw.githubusercontent.com"

_COLUMNS = ("lab", "run", "repository", "commit", "file", "sha256")
_MOST_FILES = 20
_LONGEST_NAME = 100
_is_address = re.compile(r"https?://", re.IGNORECASE).match


class ListedFile(NamedTuple):
    repository: str  # `owner/name` on GitHub, or an address
    commit: str
    file: str  # a path in it, or an address
    sha256: str

    def address(self, mirror: str) -> str:
        if _is_address(self.file):
            return self.file
        base = (
            self.repository
            if _is_address(self.repository)
            else f"{mirror.rstrip('/')}/{quote(self.repository)}"
        )
        return "/".join([base.rstrip("/"), *map(quote, filter(None, [self.commit, self.file]))])

    def credit(self) -> tuple[str, str]:
        """The repository's name and page. Members see them, so an address loses its credentials."""
        if _is_address(self.repository):
            page = str(httpx.URL(self.repository).copy_with(userinfo=b"", query=None, fragment=None))
            return page, page
        return (
            self.repository,
            f"https://github.com/{quote(self.repository)}/tree/{quote(self.commit or 'HEAD')}",
        )


class ListedRun(NamedTuple):
    lab: str
    name: str
    workflow: str
    files: list[ListedFile]

    def __str__(self) -> str:
        return f"{self.lab}/{self.name}"

    @property
    def digest(self) -> str:
        """Of its files' contents, wherever they lie."""
        return hashlib.sha256(" ".join(sorted(file.sha256 for file in self.files)).encode()).hexdigest()

    def check(self) -> None:
        """Raises `Refused`."""
        if not all(0 < len(name) <= _LONGEST_NAME and name.isprintable() for name in (self.lab, self.name)):
            raise Refused(f"a lab and a run each need a name of 1 to {_LONGEST_NAME} characters")
        if not all(file.repository and file.file and file.sha256 for file in self.files):
            raise Refused("one of its rows lacks the repository, the file or the sha256")
        if len(self.files) > _MOST_FILES:
            raise Refused(f"it has more than the limit of {_MOST_FILES} files")


def read_list(path: Path) -> list[ListedRun]:
    """Raises `Refused`. A fault in one run's rows is left to its `check`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            header = [name.strip().lower() for name in next(reader, [])]
            rows = [defaultdict(str, zip(header, map(str.strip, cells), strict=False)) for cells in reader]
    except OSError as error:
        raise Refused(f"{path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error):
        raise Refused(f"{path} is not a CSV file in UTF-8") from None
    if missing := [name for name in _COLUMNS if name not in header]:
        raise Refused(f"{path} lacks these comma-separated columns: {', '.join(missing)}")
    by_run = defaultdict(list)
    for row in rows:
        if any(row.values()):
            by_run[row["lab"], row["run"]].append(row)
    if not by_run:
        raise Refused(f"{path} lists no run")
    return [
        ListedRun(
            lab,
            name,
            max(row["workflow"] for row in its),
            [
                *dict.fromkeys(
                    ListedFile(r["repository"], r["commit"], r["file"], r["sha256"].lower()) for r in its
                )
            ],
        )
        for (lab, name), its in by_run.items()
    ]
