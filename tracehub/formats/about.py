"""What an engine's reader declares as its `ABOUT`, for the pages, the messages and the walk of a folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tracehub.formats.files import File

_HEAD_LENGTH = 8192


class Lookalike:
    """A file that people take for a run's records. Its head matches all of `patterns`."""

    def __init__(self, kind: str, advice: str, *patterns: str, json: bool = False) -> None:
        self.refusal = f"this looks like {kind}: {advice}"
        self._patterns, self._json = patterns, json

    def fits(self, file: File) -> bool:
        head = file.head_text[:_HEAD_LENGTH]
        return self._json == file.starts_as_json and all(
            re.search(pattern, head, re.MULTILINE) for pattern in self._patterns
        )


@dataclass(frozen=True)
class About:
    """Backticks mark code in a text. A browser runs the patterns too, so they keep to JavaScript's syntax."""

    title: str
    records: str  # what to give of a finished run
    plan: str = ""  # what to give before a run, as words in a sentence that name the engine
    lookalikes: Sequence[Lookalike] = ()  # the first that fits counts
    compression: str = ""  # how to make the engine write gzip or zstd
    large_files: str = ""  # a pattern in the names of records that may be too large to send on a guess
    skipped_folders: Sequence[str] = ()  # patterns for `parent/name`
    # Hidden folders that hold records, each with those of its own folders that do.
    hidden_folders: Mapping[str, Sequence[str]] = field(default_factory=dict)
