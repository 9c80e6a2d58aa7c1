"""TraceHub's own format: one JSON object, JSON Lines, or an array of objects."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from tracehub.formats import documents
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.formats.limits import MAX_DOCUMENT_BYTES, size_text
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow

_DECODER = msgspec.json.Decoder(Workflow)
_has_object_line = re.compile(rb'^[ \t\[]*\{\s*"', re.MULTILINE).search
_has_schema = re.compile(rb'"schema"\s*:\s*"tracehub/').search
_has_tasks = re.compile(rb'"tasks"\s*:\s*\[').search
_is_wfformat = re.compile(rb'"schemaVersion"\s*:|"workflow"\s*:\s*\{').search
_RUN_ID = re.compile(rb'"run_id"\s*:\s*("(?:[^"\\\n]|\\.){1,500}")')
# Up to the next bracket that is not inside a string.
_TO_BRACKET = re.compile(rb'(?:[^\[\]{}"]++|' + documents.STRING + rb")*+([\[\]{}]|\Z)")
_WHOLE_LINE = re.compile(rb'^\{[ \t]*".*\}[ \t\r]*$', re.MULTILINE)


def decode(document: bytes) -> Workflow:
    """One object, not yet checked. Raises `InvalidWorkflow` with the cause and place."""
    return documents.decode(document.removeprefix(codecs.BOM_UTF8), _DECODER)


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Workflow)
    # msgspec takes the tag for required, though it decodes documents that lack it.
    schema["$defs"]["Workflow"]["required"].remove("schema")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "tracehub/1", **schema}


def is_json(file: File) -> bool:
    return re.match(rb"\s*(?:\{|\[\s*(?:[\[{\]]|\Z))", file.head) is not None


def claims(file: File) -> str | None:
    head = file.head
    if head.lstrip().startswith(b"<") or not _has_object_line(head):
        return None
    unlabelled = _has_tasks(head) and b'"id"' in head and not _is_wfformat(head)
    return "workflows" if unlabelled or _has_schema(head) else None


def read(files: list[File]) -> Iterator[Found]:
    (file,) = files
    return _read_lines(file) if _is_json_lines(file.head) else _read_document(file)


def _is_json_lines(head: bytes) -> bool:
    start = head.lstrip()
    if re.match(rb'\[\s*[{\]]|\{\s*\n\s*"', start):
        return False
    first, line_ended, _ = start.partition(b"\n")
    if not line_ended or not start.startswith(b"{") or documents.loosely(first) is not None:
        return True
    # Either the first line is faulty, or one object runs over several lines.
    return any(_has_tasks(line) for line in _WHOLE_LINE.findall(head, len(head) - len(start) + len(first)))


def _read_lines(file: File) -> Iterator[Found]:
    with file.open() as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_DOCUMENT_BYTES + 1), b""), 1):
            if len(line) > MAX_DOCUMENT_BYTES:
                cause = f"longer than the limit of {size_text(MAX_DOCUMENT_BYTES)} for one line"
                yield Problem("invalid", cause, f"line {number}")
                while line and not line.endswith(b"\n"):
                    line = stream.readline(1 << 20)
            elif not line.isspace():
                yield _found(line.rstrip(), number)


def _read_document(file: File) -> Iterator[Found]:
    """Objects that run over several lines: alone, one after another, or in an array."""
    content = file.read_bytes()
    line, counted = 1, 0
    for start, end in _object_spans(content):
        line += content.count(b"\n", counted, start)
        counted = start
        yield _found(content[start:end], line)


def _object_spans(content: bytes) -> Iterator[tuple[int, int]]:
    """Splitting by brackets, rather than decoding, lets the others outlive an object with a `NaN` in it."""
    start, depth, end = 0, 0, 0
    for match in _TO_BRACKET.finditer(content):
        if match[1] == b"{":
            start, depth = start if depth else match.start(1), depth + 1
        elif match[1] == b"}" and depth:
            depth -= 1
            if not depth:
                _expect_only_punctuation(content, end, start)
                end = match.end()
                yield start, end
    if depth:
        yield start, len(content)
    elif not end:
        raise UnreadableFile("the JSON holds no workflow")
    else:
        _expect_only_punctuation(content, end, len(content))
        if content.lstrip().startswith(b"[") and b"]" not in content[end:]:
            raise UnreadableFile("the JSON is cut short", "the end")


def _expect_only_punctuation(content: bytes, start: int, end: int) -> None:
    if stray := re.compile(rb"[^\s,\[\]]").search(content, start, end):
        line = content.count(b"\n", 0, stray.start()) + 1
        raise UnreadableFile("not valid JSON: text outside any workflow", f"line {line}")


def _found(document: bytes, line: int) -> Found:
    try:
        return Placed(decode(document), f"line {line}")
    except documents.Malformed as error:
        line += document.count(b"\n", 0, error.offset)
        column = error.offset - document.rfind(b"\n", 0, error.offset)
        return Problem("invalid", error.cause, f"line {line}, column {column}", run_id=_run_id(document))
    except InvalidWorkflow as error:
        place = ", ".join(filter(None, [f"line {line}", error.place]))
        task_id = None if error.task_index is None else _task_id(document, error.task_index)
        return Problem("invalid", error.cause, place, run_id=_run_id(document), task_id=task_id)


def _run_id(document: bytes) -> str | None:
    match = _RUN_ID.search(document)
    return _text(documents.loosely(match[1])) if match else None


def _task_id(document: bytes, index: int) -> str | None:
    with suppress(LookupError, TypeError):
        return _text(documents.loosely(document)["tasks"][index]["id"])
    return None


def _text(value: object) -> str | None:
    # A lone surrogate could be neither printed nor stored.
    return value.encode(errors="replace").decode() if isinstance(value, str) else None
