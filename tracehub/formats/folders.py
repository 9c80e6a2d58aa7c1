"""What in a folder cannot be a run's records. The drop zone is served these patterns, and has none of its own."""

import re
from collections.abc import Iterable
from functools import cache

from tracehub.formats.registry import abouts
from tracehub.workflow.units import MIB

_FOREIGN_FOLDERS = ("node_modules", "__pycache__", "__MACOSX", "site-packages", "conda-meta")
_DATA_FILES = (
    r"\.(f(ast)?[aq]|fna|[sb]am|bai|cram|crai|[vb]cf|tbi|bed|gtf|gff3?|bw|bigwig|h5(ad)?|hdf5|nc|np[yz]"
    r"|parquet|rds|rdata|pkl|pt|sif|img|jar|pyc?|so|png|jpe?g|tiff?|pdf|xlsx)(\.b?gz)?$"
)
_LARGE_BYTES = 16 * MIB


def is_foreign_folder(parent: str, name: str) -> bool:
    """Whether a folder is known to hold no run's records, such as `.git`."""
    return _foreign_folders().match(f"{parent}/{name}") is not None


def browser_rules() -> dict[str, object]:
    """A browser cannot ask the readers, so it goes by a file's name and size."""
    large = [about.large_files for about in abouts() if about.large_files]
    return {
        "foreignFolders": _foreign_folders().pattern,
        "hiddenFolders": [name for about in abouts() for name in about.hidden_folders],
        "dataFiles": _DATA_FILES,
        "largeRecords": "|".join([r"\.jsonl?(\.|$)", *large]),
        "largeBytes": _LARGE_BYTES,
    }


@cache
def _foreign_folders() -> re.Pattern[str]:
    hidden = {name: kept for about in abouts() for name, kept in about.hidden_folders.items()}
    patterns = [
        f".*/{_any_of(_FOREIGN_FOLDERS)}",
        rf".*/(?!{_any_of(['.', '..', *hidden])}$)\..*",
        *(f"{re.escape(name)}/(?!{_any_of(kept)}$).*" for name, kept in hidden.items()),
        *(pattern for about in abouts() for pattern in about.skipped_folders),
    ]
    return re.compile(f"^(?:{'|'.join(patterns)})$", re.DOTALL)


def _any_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, names))})"
