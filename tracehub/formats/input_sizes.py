"""The size of a run's input, before it starts: from its files, their folders, or a sample sheet.

The count is that of the first per-sample process's instances, which is what readers derive from a finished run.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from tracehub.formats import sample_sheets
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.folders import is_foreign_folder
from tracehub.formats.sample_sheets import READS, REMOTE, SampleFiles
from tracehub.workflow.types import Metadata

_FASTQ = re.compile(r"\.f(ast)?q(\.\w+)?$", re.IGNORECASE)
_SIDECAR = re.compile(r"\.(bai|crai|csi|tbi|fai|gzi|md5|sha\d+)$|^(md5|sha\d+)sums?\b", re.IGNORECASE)
# Illumina's names end in the lane, the read and a chunk's number: `liver_S1_L002_R1_001`.
_LANE_AND_READ = re.compile(r"([._]L\d{3})?[._-](?:[RI][1-4]|read[12])(_\d{3})?(?=[._-]|$)", re.IGNORECASE)
_MATE = re.compile(r"(.+)[._](\d+)((?:[._][a-z]+)*)", re.IGNORECASE)


def measure_input(paths: Iterable[str | os.PathLike[str]]) -> Metadata:
    """`samples` and `input_bytes`. Nothing but a sample sheet is opened. Raises `UnreadableFile` or `OSError`."""
    samples: SampleFiles = defaultdict(set)
    files: set[Path] = set()
    sheet = None
    for given in paths:
        if REMOTE.match(str(given)):
            raise UnreadableFile(sample_sheets.NOT_FETCHED, file=str(given))
        path = Path(given)
        if path.is_dir():
            files.update(_data_in(path))
        elif listed := sample_sheets.read(path):
            sheet = path
            for sample, its_files in listed.items():
                samples[sample] |= its_files
        else:
            files.add(path.absolute())
    if sheet and files:
        cause = "a sample sheet lists the whole input, so give no other file or folder beside it"
        raise UnreadableFile(cause, file=str(sheet))
    groups = list(samples.values()) or _by_sample(files)
    total = sum(_size(path) for group in groups for path in group)
    if not total:
        raise UnreadableFile("the input holds no data")
    return {"samples": len(groups), "input_bytes": total}


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (_data_in(path) if path.is_dir() else [path]))


def _data_in(folder: Path) -> list[Path]:
    """Where there are reads, all else is taken for their reports, references and results."""
    files = [file for file in _walk(folder.absolute(), set()) if not _SIDECAR.search(file.name)]
    if not files:
        raise UnreadableFile("the folder holds no data files", file=str(folder))
    return (
        [file for file in files if _FASTQ.search(file.name) and not file.name.startswith("Undetermined_")]
        or [file for file in files if READS.search(file.name)]
        or files
    )


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, as input is often gathered by them."""
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    for path in folder.iterdir():
        if path.name.startswith(".") or is_foreign_folder(folder.name, path.name):
            continue
        yield from _walk(path, seen) if path.is_dir() else [path]


def _by_sample(files: set[Path]) -> list[set[Path]]:
    """A file is a sample, except that FASTQ files of one name but for their lane and read go together."""
    samples = defaultdict(set)
    numbered: dict[tuple[Path, str, str], dict[str, Path]] = defaultdict(dict)
    for file in {file for file in files if not _SIDECAR.search(file.name)} or files:
        stem = _FASTQ.sub("", file.name)
        if stem == file.name:
            samples[file.parent, stem].add(file)
        elif marks := list(_LANE_AND_READ.finditer(stem)):
            samples[file.parent, stem[: marks[-1].start()] + stem[marks[-1].end() :]].add(file)
        elif mate := _MATE.fullmatch(stem):
            numbered[file.parent, mate[1], mate[3]][mate[2]] = file
        else:
            samples[file.parent, file.name].add(file)
    groups = list(samples.values())
    for mates in numbered.values():
        # `x_1` and `x_2` are a pair, unless `x_3` shows that they number samples.
        groups += [set(mates.values())] if mates.keys() == {"1", "2"} else [{each} for each in mates.values()]
    return groups
