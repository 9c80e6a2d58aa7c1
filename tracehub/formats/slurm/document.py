"""`sacct --json`, turned into the rows that sacct prints as a table."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from tracehub.formats import documents
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.slurm.table import Row

_has_jobs = re.compile(rb'"jobs"\s*:\s*\[').search
_has_slurms_fields = re.compile(
    rb'"(?:slurm|Slurm|derived_exit_code|allocation_nodes|submission)"\s*:'
).search
_UNSET = 0xFFFFFFFE  # and above, where older versions mean none or unlimited


class _Listing(msgspec.Struct):
    jobs: list[msgspec.Raw]


_LISTING, _JOB = msgspec.json.Decoder(_Listing), msgspec.json.Decoder(dict[str, Any])


def is_listing(file: File) -> bool:
    head = file.head
    # squeue and scontrol lay out their jobs in another way.
    return (
        file.starts_as_json
        and bool(_has_jobs(head) and _has_slurms_fields(head))
        and b'"job_state"' not in head
    )


def rows(file: File) -> Iterator[tuple[int, Row, bool]]:
    """Each row's job, counted from 1, its cells, and that it has them all."""
    for place, raw in enumerate(documents.decode(file.read_bytes(), _LISTING).jobs, 1):
        job = documents.decode(bytes(raw), _JOB)
        row = _job_row(job)
        yield place, row, True
        for step in job.get("steps") or ():
            yield place, _step_row(step, row), True


def _job_row(job: dict[str, Any]) -> Row:
    cpu_s = (_integer(job, "time.total.seconds") or 0) + (_integer(job, "time.total.microseconds") or 0) / 1e6
    return {
        "jobid": _job_id(job),
        "jobname": _text(job, "name"),
        "user": _text(job, "user"),
        "account": _text(job, "account"),
        "cluster": _text(job, "cluster"),
        "comment": _text(job, "comment.job"),
        "submitline": _text(job, "submit_line"),
        "state": _state(_get(job, "state.current")),
        "submit": _count(job, "time.submission"),
        "start": _count(job, "time.start"),
        "end": _count(job, "time.end"),
        "elapsedraw": _text(job, "time.elapsed"),
        "timelimitraw": _count(job, "time.limit"),
        "totalcpu": f"{cpu_s // 60:.0f}:{cpu_s % 60:09.6f}",
        "alloctres": _tres(_get(job, "tres.allocated")),
        "reqtres": _tres(_get(job, "tres.requested")),
    }


def _step_row(step: dict[str, Any], job: Row) -> Row:
    # Despite its name, `requested` holds what a step used. Its memory is in bytes.
    peaks = [
        _integer(each, "count")
        for each in _get(step, "tres.requested.max") or ()
        if each.get("type") == "mem"
    ]
    name = _text(step, "step.name")
    return {
        "jobid": f"{job['jobid']}.{name if name in ('batch', 'extern') else 0}",
        "state": _state(step.get("state")),
        "ntasks": _count(step, "tasks.count"),
        "maxrss": str(peaks[0]) if peaks and (peaks[0] or 0) > 0 else "",
    }


def _job_id(job: dict[str, Any]) -> str:
    if array := _count(job, "array.job_id"):
        element, waiting = _integer(job, "array.task_id"), _text(job, "array.task")
        if element is not None and element < _UNSET:
            return f"{array}_{element}"
        return f"{array}_[{waiting if re.fullmatch(r'[0-9,:%-]*', waiting) else ''}]"
    leader = _count(job, "het.job_id")
    return f"{leader}+{_integer(job, 'het.job_offset') or 0}" if leader else _text(job, "job_id")


def _get(value: Any, path: str) -> Any:
    """Since 23.02 a number may come wrapped, with whether it is set."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, dict) and "number" in value:
        return value["number"] if value.get("set") and not value.get("infinite") else None
    return value


def _text(value: Any, path: str) -> str:
    found = _get(value, path)
    return "" if found is None else str(found)


def _integer(value: Any, path: str) -> int | None:
    found = _get(value, path)
    if found is not None and not isinstance(found, int | float):
        raise UnreadableFile(f"a job's {path} is not a number: give the JSON as sacct wrote it")
    return None if found is None else int(found)


def _count(value: Any, path: str) -> str:
    found = _integer(value, path)
    return str(found) if found and found < _UNSET else ""


def _state(state: Any) -> str:
    """Since 23.11 it is a list, which the flags follow."""
    return " ".join(state) if isinstance(state, list) else state or ""


def _tres(amounts: Any) -> str:
    """Its memory is in MiB."""
    return ",".join(
        f"{'/'.join(filter(None, [each['type'], each.get('name')]))}={each['count']}{'M' * (each['type'] == 'mem')}"
        for each in amounts or ()
    )
