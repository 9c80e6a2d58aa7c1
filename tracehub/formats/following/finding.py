"""Which run a path holds."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tracehub.formats import nextflow, read_paths, snakemake, spark
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.folders import is_foreign_folder
from tracehub.formats.following.follower import Follower
from tracehub.formats.following.growing import on_disk
from tracehub.formats.following.nextflow import NextflowFollower
from tracehub.formats.following.snakemake import SnakemakeFollower
from tracehub.formats.following.spark import SparkFollower
from tracehub.workflow.types import Workflow

# A results folder may hold millions of files, of which a run's records are among the nearest.
_DEEPEST, _MOST_FILES = 3, 2000
_SNAKEMAKE_LOGS = ".snakemake/log"


def find_run(path: Path) -> Follower | None:
    """Of a folder's runs, the one that was written to last. `None` where no run has begun to write."""
    if path.is_dir():
        logs = list((path / _SNAKEMAKE_LOGS).glob("*.log"))
        files = sorted(
            logs or islice(_nearest_first(path), _MOST_FILES), key=lambda file: -file.stat().st_mtime
        )
        return next(filter(None, map(_follower, files)), None)
    if not (path.exists() and on_disk(path).head.count(b"\n")):
        return None
    if follower := _follower(path):
        return follower
    raise UnreadableFile("is no Nextflow trace, Snakemake log or Spark event log", file=path.as_posix())


def _follower(path: Path) -> Follower | None:
    file = on_disk(path)
    try:
        if spark.claims(file) == "log":
            return SparkFollower(path)
        if snakemake.claims(file) == "log":
            return SnakemakeFollower(path, _snakemake_plan(path))
        return (
            NextflowFollower(path) if nextflow.claims(file) == "trace" and not file.starts_as_json else None
        )
    except UnreadableFile:
        return None


def _snakemake_plan(log: Path) -> Workflow | None:
    """The newest dry run or drawn DAG that was saved in the working directory."""
    log = log.absolute()
    folder = log.parents[2] if log.parent.match(_SNAKEMAKE_LOGS) else log.parent
    files = [path for path in islice(folder.iterdir(), _MOST_FILES) if path != log and path.is_file()]
    for path in sorted(files, key=lambda file: -file.stat().st_mtime):
        if snakemake.claims(on_disk(path)) in ("dry run", "graph"):
            return next((each for each in read_paths([path]) if isinstance(each, Workflow)), None)
    return None


def _nearest_first(folder: Path) -> Iterator[Path]:
    level = [folder]
    for _ in range(_DEEPEST):
        # nf-core's pipelines keep their records there.
        folders, level = sorted(level, key=lambda each: each.name != "pipeline_info"), []
        for each in folders:
            try:
                entries = list(islice(each.iterdir(), _MOST_FILES))
            except PermissionError:
                continue
            for path in entries:
                if path.is_file():
                    yield path
                elif path.is_dir() and path.name != "work" and not is_foreign_folder(each.name, path.name):
                    level.append(path)
