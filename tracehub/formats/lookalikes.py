"""Why a file is not read, and what to give instead. An engine with a reader lists its own lookalikes."""

import re

from tracehub.formats.about import Lookalike
from tracehub.formats.files import File
from tracehub.formats.registry import abouts, titles

NAMED = ("this looks like", "this is compressed")

_NATIVE = "no reader knows it, so write its tasks in the native format, tracehub/1"
_WITHOUT_READER = [
    Lookalike("a record of PBS or Torque", _NATIVE, r"resources_used\.\w+ ?="),
    Lookalike("a job report of LSF", _NATIVE, r"^Resource usage summary:|^Sender: LSF"),
    *(
        Lookalike(kind, _NATIVE, *patterns, json=True)
        for kind, *patterns in [
            ("Cromwell's metadata", r'"(?:workflowName|workflowProcessingEvents|executionStatus)"\s*:'),
            ("a Kubernetes object", r'"apiVersion"\s*:', r'"kind"\s*:'),
            ("AWS Batch's JSON", r'"jobQueue"\s*:'),
            ("a task list of AWS ECS", r'"taskArn"\s*:'),
            ("a run log of GA4GH WES", r'"(?:task_logs|run_log)"\s*:'),
            ("a task list of GA4GH TES", r'"executors"\s*:\s*\['),
            ("a Galaxy workflow", r'"a_galaxy_workflow"\s*:'),
        ]
    ),
]
_has_native_field = re.compile(r'"(?:tasks|run_id|engine|schema|runtime_s|parents)"\s*:').search
_COMPRESSED = {
    b"LZ4Block": "lz4",
    b"\x04\x22\x4d\x18": "lz4",
    b"\x82SNAPPY": "snappy",
    b"ZV\x00": "lzf",
    b"ZV\x01": "lzf",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
}


def why_not_read(file: File) -> str | None:
    for start, codec in _COMPRESSED.items():
        if file.head.startswith(start):
            advice = "; ".join(
                f"for {each.title}, {each.compression}" for each in abouts() if each.compression
            )
            return f"this is compressed with {codec}, and only gzip and zstd are expanded ({advice})"
    for lookalike in [*(each for about in abouts() for each in about.lookalikes), *_WITHOUT_READER]:
        if lookalike.fits(file):
            return lookalike.refusal
    if file.starts_as_json and '":' in file.head_text and not _has_native_field(file.head_text):
        return f"this JSON has no `tasks`, and is of no engine that TraceHub reads: {_NATIVE}"
    return None


def unknown_format() -> str:
    return f"unknown format: TraceHub reads its own JSON and the records of {titles()}, saved as UTF-8"
