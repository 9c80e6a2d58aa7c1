"""TraceHub's own format: one JSON object, JSON Lines, or an array of objects."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from tracehub.formats import documents
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.formats.limits import MAX_DOCUMENT_BYTES, MAX_JSON_DEPTH, MAX_MALFORMED_LINES
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.cost import CostRequest
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem
from tracehub.workflow.request import EstimateRequest, with_own_outcomes
from tracehub.workflow.types import Workflow

_DECODER = msgspec.json.Decoder(Workflow)
_COST_DECODER = msgspec.json.Decoder(CostRequest)
_REQUEST_DECODER = msgspec.json.Decoder(EstimateRequest)
_has_object_line = re.compile(rb'^[ \t\[]*\{\s*"', re.MULTILINE).search
_has_schema = re.compile(rb'"schema"\s*:\s*"tracehub/').search
_has_tasks = re.compile(rb'"tasks"\s*:\s*\[').search
_opens_with_id = re.compile(rb'"tasks"\s*:\s*\[\s*\{\s*"id"').search
_is_wfformat = re.compile(rb'"schemaVersion"\s*:|"workflow"\s*:\s*\{').search
_RUN_ID = re.compile(rb'"run_id"\s*:\s*("(?:[^"\\\n]|\\.){1,500}")')
# Up to the next brace that is not inside a string.
_TO_BRACE = re.compile(rb'(?:[^{}"]++|' + documents.STRING + rb")*+([{}]|\Z)")
_STRAY = re.compile(rb"[^\s,\[\]][^,\]\n]*")
_OBJECT_LINE = re.compile(rb'^\{[ \t]*".*', re.MULTILINE)
_NO_WORKFLOWS = f"reading stops after {MAX_MALFORMED_LINES:,} entries in a row that hold no workflow"


def decode(document: bytes) -> Workflow:
    """One object, not yet checked. Raises `InvalidWorkflow` with the cause and place."""
    return documents.decode(document.removeprefix(codecs.BOM_UTF8), _DECODER)


def decode_request(document: bytes, *, use_outcomes: bool) -> EstimateRequest:
    """As `decode`, for a plan that is sent for an estimate."""
    return _checked(documents.decode(document.removeprefix(codecs.BOM_UTF8), _REQUEST_DECODER), use_outcomes)


def decode_cost_request(document: bytes, *, use_outcomes: bool) -> CostRequest:
    request = documents.decode(document.removeprefix(codecs.BOM_UTF8), _COST_DECODER)
    request.plan = _checked(request.plan, use_outcomes)
    return request


def _checked(request: EstimateRequest, use_outcomes: bool) -> EstimateRequest:
    try:
        check_metadata(request.original_metadata or {})
    except InvalidWorkflow as fault:
        raise InvalidWorkflow(fault.cause, field=f"original_{fault.place}") from None
    return with_own_outcomes(request) if use_outcomes else request


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Workflow)
    # msgspec takes the tag for required, though it decodes documents that lack it.
    schema["$defs"]["Workflow"]["required"].remove("schema")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "tracehub/1", **schema}


def claims(file: File) -> str | None:
    return (
        "workflows" if _holds_objects(file) and (_has_schema(file.head) or _lists_tasks(file.head)) else None
    )


def guesses(file: File) -> str | None:
    head = file.head
    is_likely = _holds_objects(file) and _has_tasks(head) and b'"id"' in head and not _is_wfformat(head)
    return "workflows" if is_likely else None


def _holds_objects(file: File) -> bool:
    return not file.head.lstrip().startswith(b"<") and _has_object_line(file.head) is not None


def _lists_tasks(head: bytes) -> bool:
    return bool(_opens_with_id(head)) and not _is_wfformat(head) and b'"taskId"' not in head


def read(files: list[File]) -> Iterator[Found]:
    (file,) = files
    malformed = 0
    for line, element, document in (_line_entries if _is_json_lines(file.head) else _document_entries)(file):
        found = _found(document, line, element)
        yield found
        malformed = malformed + 1 if isinstance(found, Problem) and not _has_tasks(document) else 0
        if malformed == MAX_MALFORMED_LINES:
            raise UnreadableFile(_NO_WORKFLOWS, f"line {line}")


def _is_json_lines(head: bytes) -> bool:
    start = head.lstrip()
    if re.match(rb'\[\s*[{\]]|\{\s*\n\s*"', start):
        return False
    first, line_ended, _ = start.partition(b"\n")
    if not line_ended or not start.startswith(b"{") or documents.loosely(first) is not None:
        return True
    # Either the first line is faulty, or one object runs over several lines.
    return any(_has_tasks(line) for line in _OBJECT_LINE.findall(head, len(head) - len(start) + len(first)))


def _line_entries(file: File) -> Iterator[tuple[int, str, bytes]]:
    for number, line in enumerate(file.byte_lines(MAX_DOCUMENT_BYTES), 1):
        if len(line) > MAX_DOCUMENT_BYTES:
            yield number, "", line
        elif not line.isspace():
            yield number, "", line.rstrip()


def _document_entries(file: File) -> Iterator[tuple[int, str, bytes]]:
    """Objects that run over several lines: alone, one after another, or in an array."""
    content = file.read_bytes()
    is_array = content.lstrip().startswith(b"[")
    line, counted, end = 1, 0, 0
    for position, (start, end) in enumerate(_spans(content)):
        line += content.count(b"\n", counted, start)
        counted = start
        yield line, f"[{position}]" if is_array else "", content[start:end]
    if not end:
        raise UnreadableFile("the JSON holds no workflow")
    if is_array and b"]" not in content[end:]:
        raise UnreadableFile("the JSON is cut short", "the end")


def _spans(content: bytes) -> Iterator[tuple[int, int]]:
    """Splitting by braces, rather than decoding, lets the others outlive an object with a fault in it."""
    start = depth = 0
    for match in _TO_BRACE.finditer(content):
        if not depth:
            if stray := _STRAY.search(content, match.start(), match.start(1) + (match[1] == b"}")):
                yield stray.span()
            start = match.start(1)
        if match[1] == b"{":
            depth += 1
        elif match[1] and depth:
            depth -= 1
            if not depth:
                yield start, match.end()
        if depth > MAX_JSON_DEPTH:
            break
    if depth:
        yield start, len(content)


def _found(document: bytes, line: int, element: str) -> Found:
    place = f"line {line}, element {element}" if element else f"line {line}"
    try:
        return Placed(decode(document), place)
    except documents.Malformed as error:
        line += document.count(b"\n", 0, error.offset)
        column = error.offset - document.rfind(b"\n", 0, error.offset)
        place = f"line {line}, element {element}" if element else f"line {line}, column {column}"
        return Problem("invalid", error.cause, place, run_id=_run_id(document))
    except InvalidWorkflow as error:
        place = ", ".join(filter(None, [place, error.place]))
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
