"""Nextflow: traces, HTML reports and DAG files, alone or as a `pipeline_info` folder of several runs."""

import re
from collections.abc import Iterator

from tracehub.formats.files import File
from tracehub.formats.found import Found
from tracehub.formats.nextflow.about import ABOUT as ABOUT
from tracehub.formats.nextflow.folder import read_folder
from tracehub.formats.nextflow.graph import is_graph
from tracehub.formats.nextflow.report import is_report
from tracehub.formats.nextflow.seqera import is_task_list
from tracehub.formats.nextflow.trace import find_header
from tracehub.workflow.problems import Problem

_is_companion = re.compile(
    r"(?:execution_)?timeline.*\.html|params_\d.*\.json|.*software_.*versions\.yml"
).match


def claims(file: File) -> str | None:
    if is_report(file.head_text):
        return "report"
    if is_graph(file.head_text):
        return "graph"
    return "trace" if is_task_list(file) or find_header(file) else None


def guesses(file: File) -> str | None:
    return "companion" if _is_companion(file.basename) else None


def group(file: File) -> str:
    return file.folder


def read(files: list[File]) -> Iterator[Found]:
    if all(file.role == "companion" for file in files):
        cause = "Nextflow's timeline, parameters and versions hold no measurements: give its trace or report"
        yield Problem("skipped", cause)
    yield from read_folder(files)
