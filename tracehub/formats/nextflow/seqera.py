"""Seqera Platform's list of a run's tasks, from `tw runs dump` or its API: the trace's fields as JSON."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from tracehub.formats import documents
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.nextflow.executions import FIELDS, Row

_RESPELLED = {
    "taskId": "task_id",
    "pcpu": "%cpu",
    "peakRss": "peak_rss",
    "exitStatus": "exit",
    "errorAction": "error_action",
}
_FIELD_OF = {field: field for field in FIELDS} | _RESPELLED
_has_task = re.compile(rb'"taskId"\s*:\s*\d').search
_has_process = re.compile(rb'"(?:process|peakRss|pcpu)"\s*:').search


class _Page(msgspec.Struct):
    tasks: list[dict[str, Any]]
    total: int = 0


_DECODER = msgspec.json.Decoder(_Page | list[dict[str, Any]])


def is_task_list(file: File) -> bool:
    return file.starts_as_json and bool(_has_task(file.head) and _has_process(file.head))


def read_rows(file: File) -> Iterator[tuple[int, Row]]:
    listed = documents.decode(file.read_bytes(), _DECODER)
    if isinstance(listed, _Page) and listed.total > len(listed.tasks):
        raise UnreadableFile(
            "this is one page of Seqera's task list: give all of it, as `tw runs dump` saves it"
        )
    for place, entry in enumerate(listed.tasks if isinstance(listed, _Page) else listed, 1):
        task = entry["task"] if isinstance(entry.get("task"), dict) else entry
        yield (
            place,
            {_FIELD_OF[key]: str(task[key]) for key in task.keys() & _FIELD_OF if task[key] is not None},
        )
