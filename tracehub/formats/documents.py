"""Decoding JSON within limits, with errors that quote none of it."""

import json
import math
import re
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from tracehub.formats.limits import MAX_DOCUMENT_BYTES, MAX_JSON_DEPTH, MAX_JSON_VALUES
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.units import format_bytes

_T = TypeVar("_T")

STRING = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?'
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
_SPLITTER = msgspec.json.Decoder(msgspec.Raw)
_TOO_DEEP = f"nested deeper than the limit of {MAX_JSON_DEPTH} levels"
_NOT_FINITE = "must be finite: write null for an unknown number"
_CHOICES = {
    "status": "succeeded, failed, running or planned",
    "memory_unit": "bytes or machine_percent",
    "outcome": "succeeded, failed, out_of_memory or timeout",
    "schema": "tracehub/1",
}


class Malformed(InvalidWorkflow):
    """Not JSON at all. `offset` is that of the faulty byte."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, field=f"byte {offset + 1}")
        self.offset = offset


def decode(document: bytes, decoder: msgspec.json.Decoder[_T]) -> _T:
    """Raises `InvalidWorkflow`."""
    check_size(document)
    try:
        return decoder.decode(document)
    except msgspec.ValidationError as error:
        # JSON Schema counts 2.0 as an integer, and data frames write it so.
        if re.match(r"Expected `int( \| null)?`, got `float`", str(error)):
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(document, type=decoder.type, strict=False)
        raise _mismatch(str(error)) from None
    except msgspec.DecodeError as error:
        raise _malformed(document, str(error), decoder.type) from None
    except UnicodeDecodeError:
        raise InvalidWorkflow("the text is not UTF-8: save it as UTF-8") from None
    except RecursionError:
        raise InvalidWorkflow(_TOO_DEEP) from None


def split(content: bytes) -> list[bytes]:
    """Its documents: a loop that appends to one file leaves several. Raises `InvalidWorkflow`."""
    check_size(content)
    try:
        return list(map(bytes, _SPLITTER.decode_lines(content)))
    except (msgspec.DecodeError, RecursionError):
        return [content]  # whose error then has the cause and the place


def convert(value: Any, expected: type[_T]) -> _T:
    """From plain values, where a number may be text. Raises `InvalidWorkflow`."""
    try:
        return msgspec.convert(value, expected, strict=False)
    except msgspec.ValidationError as error:
        raise _mismatch(str(error)) from None


def check_size(document: bytes) -> None:
    if len(document) > MAX_DOCUMENT_BYTES:
        raise InvalidWorkflow(f"larger than the limit of {format_bytes(MAX_DOCUMENT_BYTES)} for one document")
    containers = document.count(b"[") + document.count(b"{")
    if containers * 8 + document.count(b",") > MAX_JSON_VALUES:
        raise InvalidWorkflow(f"more than the limit of {MAX_JSON_VALUES:,} values in one document")
    if containers > MAX_JSON_DEPTH and _is_too_deep(document):
        raise InvalidWorkflow(_TOO_DEEP)


def _is_too_deep(document: bytes) -> bool:
    def exceeds(text: bytes) -> bool:
        brackets = text.translate(None, _NOT_BRACKETS).replace(b"[]", b"")
        return max(accumulate(map(_STEPS.__getitem__, brackets)), default=0) > MAX_JSON_DEPTH

    # Brackets in strings do not nest, but finding the strings is slow and seldom matters.
    return exceeds(document) and exceeds(re.sub(STRING, b"", document))


def loosely(document: bytes) -> Any:
    """Whatever a faulty document holds, `NaN` included, or `None`."""
    try:
        check_size(document)
        return json.loads(document)
    except (ValueError, RecursionError):
        return None


def _mismatch(message: str) -> InvalidWorkflow:
    located = re.search(r" - at `\$\.?([\w.\[\]]*)`$", message)
    text, path = (message[: located.start()], located[1]) if located else (message, "")
    if text.startswith("Number out"):
        text = _NOT_FINITE
    # msgspec's other messages quote the value.
    elif not text.startswith(("Expected `", "Object missing")):
        choices = _CHOICES.get(re.sub(r".*\.|\[\d+\]", "", path))
        text = f"must be {choices}" if choices else "not a valid value"
    return _located(text[0].lower() + text[1:], path.replace("[...]", ""))


def _malformed(document: bytes, message: str, expected: Any) -> InvalidWorkflow:
    position = re.search(r"\(byte (\d+)\)", message)
    if position is None:
        return Malformed("the JSON is cut short" if document.strip() else "the JSON is empty", len(document))
    offset = int(position[1])
    if document.startswith((b"NaN", b"Infinity"), offset):
        return _located(
            _NOT_FINITE,
            _path_to_non_finite(loosely(document), _field_names(expected)) or f"byte {offset + 1}",
        )
    return Malformed(f"not valid JSON: {message[: position.start()].partition(': ')[2].strip()}", offset)


@cache
def _field_names(expected: type) -> set[str]:
    """Any other key is the user's own text."""
    parts = msgspec.json.schema(expected).get("$defs", {}).values()
    return {name for part in parts for name in part["properties"]}


def _path_to_non_finite(value: Any, fields: set[str], path: str = "") -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return path.removeprefix(".")
    if isinstance(value, list):
        steps = ((f"[{position}]", item) for position, item in enumerate(value))
    elif isinstance(value, dict):
        steps = ((f".{key}" if key in fields else "", item) for key, item in value.items())
    else:
        return None
    return next(filter(None, (_path_to_non_finite(item, fields, path + step) for step, item in steps)), None)


def _located(cause: str, path: str) -> InvalidWorkflow:
    if task := re.fullmatch(r"tasks\[(\d+)\]\.?(.*)", path):
        return InvalidWorkflow(cause, task_index=int(task[1]), field=task[2])
    return InvalidWorkflow(cause, field=path)
