"""`execution_report.html`: the trace's rows with every field as a raw number, and how the run ended."""

import re

import msgspec
from msgspec import Struct

from tracehub.formats.nextflow.executions import FIELDS, Row
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.shared_names import public_pipeline
from tracehub.workflow.types import Pipeline

_ENDING = re.compile(r"Workflow execution completed (un)?successfully[!.]")
_STUBBED = re.compile(r'class="nfcommand"><code>[^<]* -stub(?:-run)?[ <]')
_PROFILES = re.compile(
    r'Workflow profile</dt>\s*<dd[^>]*>([^<]*)|class="nfcommand"><code>[^<]*? -profile[ =]+([^\s<]*)'
)
_REPOSITORY = re.compile(
    r"Workflow repository</dt>\s*<dd[^>]*><code>([^<]*)</code>(?:, revision <code>([^<]*)</code>)?"
)
# nf-core's `test_full`, and its kin such as `test_full_germline`, run on real input.
_is_test = re.compile(r"test(?:[_-](?!(?:.*[_-])?full(?:[_-]|$)).*)?").fullmatch
_DATA = re.compile(r'window\.data = \{\s*"trace":\s*(null|\[)')
# A quote inside a JavaScript string is always escaped, so this cannot occur in a task's script.
_AFTER_DATA = re.compile(r'\],\s*"summary"\s*:')

# Decoding into just these fields leaves scripts and environments unread.
_Record = msgspec.defstruct(
    "_Record",
    [
        (f"field{index}", str | None, msgspec.field(default=None, name=name))
        for index, name in enumerate(FIELDS)
    ],
)
_decode = msgspec.json.Decoder(list[_Record]).decode  # type: ignore[valid-type]


class ExecutionReport(Struct):
    succeeded: bool | None
    stubbed: bool
    test_profile: bool
    pipeline: Pipeline | None
    # `None` where Nextflow left the table out, as it does beyond `report.maxTasks`.
    rows: list[Row] | None


def is_report(head: str) -> bool:
    head = head.lower()
    return "<html" in head and "nextflow workflow report" in head


def parse_report(text: str) -> ExecutionReport:
    data = _DATA.search(text)
    end = data and _AFTER_DATA.search(text, data.end())
    # A task's script may hold any text.
    ending = _ENDING.search(text, 0, data.start() if data else len(text))
    succeeded = None if ending is None else not ending[1]
    stubbed = _STUBBED.search(text) is not None
    profiles = ",".join(map("".join, _PROFILES.findall(text)))
    test_profile = any(map(_is_test, re.findall(r"[\w-]{1,200}", profiles)))
    repository = _REPOSITORY.search(text, 0, data.start() if data else len(text))
    pipeline = repository and public_pipeline(repository[1], repository[2] or "")
    if data and data[1] == "null":
        return ExecutionReport(succeeded, stubbed, test_profile, pipeline, None)
    if not data or not end:
        raise InvalidWorkflow("the Nextflow report is cut short: its table of tasks is missing or incomplete")
    # JSON lacks JavaScript's `\'`. Escaped backslashes are respelled first, so that `\\'` stays whole.
    literal = text[data.start(1) : end.start() + 1].replace("\\\\", "\\u005c").replace("\\'", "'")
    try:
        records = _decode(literal)
    except (msgspec.DecodeError, RecursionError):
        raise InvalidWorkflow("the Nextflow report's table of tasks is damaged") from None
    rows = [
        {name: value for name, value in zip(FIELDS, msgspec.structs.astuple(record), strict=True) if value}
        for record in records
    ]
    return ExecutionReport(succeeded, stubbed, test_profile, pipeline, rows)
