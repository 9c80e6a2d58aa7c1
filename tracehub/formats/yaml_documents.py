"""Reading YAML within limits, with errors that quote none of it.

Values are built from the parser's events: PyYAML's own composer recurses without a bound, and counts no aliases.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from tracehub.formats.limits import MAX_JSON_DEPTH, MAX_YAML_ALIASED, MAX_YAML_BYTES, MAX_YAML_VALUES
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.units import format_bytes

_NULLS = frozenset(["", "~", "null", "Null", "NULL"])
_TOO_DEEP = f"nested deeper than the limit of {MAX_JSON_DEPTH} levels"


@dataclass(slots=True)
class _Open:
    """A mapping or a sequence whose end is yet to come. A mapping's keys and values alternate."""

    items: list
    anchor: str | None = None
    size_before: int = 0
    depth: int = 0


def load_all(content: bytes | str) -> list[Any]:
    """Each document. A scalar stays text, and a key whose value is null is left out. Raises `InvalidWorkflow`."""
    if len(content) > MAX_YAML_BYTES:
        raise InvalidWorkflow(f"larger than the limit of {format_bytes(MAX_YAML_BYTES)} for YAML: give JSON")
    try:
        return _build(iter(yaml.CSafeLoader(content).get_event, None))
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidWorkflow(f"not valid YAML: {error.problem}", field=line) from None
    except (yaml.YAMLError, UnicodeError):
        raise InvalidWorkflow("the text is not UTF-8, or holds a control character") from None


def _build(events: Iterator[Any]) -> list[Any]:
    stack = [top := _Open([])]
    anchors: dict[str, tuple[Any, int, int]] = {}  # with the size and the depth of each
    size = aliased = 0
    for count, event in enumerate(events):
        kind = type(event)
        if count > MAX_YAML_VALUES:
            raise _fault(f"more than the limit of {MAX_YAML_VALUES:,} values in YAML: give JSON", event)
        if kind is yaml.ScalarEvent:
            value = None if event.value in _NULLS and not event.style else event.value
            size += len(event.value) + 1
            if event.anchor:
                anchors[event.anchor] = value, len(event.value) + 1, 0
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(stack) > MAX_JSON_DEPTH:
                raise _fault(_TOO_DEEP, event)
            stack.append(top := _Open([], event.anchor, size))
            size += 1
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            ended, top = stack.pop(), stack[-1]
            value = _mapping(ended.items, event) if kind is yaml.MappingEndEvent else ended.items
            top.depth = max(top.depth, ended.depth + 1)
            if ended.anchor:
                anchors[ended.anchor] = value, size - ended.size_before, ended.depth + 1
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise _fault("not valid YAML: an alias has no finished anchor before it", event)
            value, its_size, depth = anchors[event.anchor]
            size, aliased, top.depth = size + its_size, aliased + its_size, max(top.depth, depth)
            if aliased > MAX_YAML_ALIASED:
                raise _fault(f"aliases repeat more than the limit of {format_bytes(MAX_YAML_ALIASED)}", event)
            if len(stack) + depth > MAX_JSON_DEPTH + 1:
                raise _fault(_TOO_DEEP, event)
        else:
            continue
        top.items.append(value)
    return [document for document in top.items if document is not None]


def _mapping(items: list, end: Any) -> dict:
    try:
        mapping = dict(zip(items[::2], items[1::2], strict=True))
    except TypeError:
        raise _fault("a key is not text: put {{…}} in quotes, or render the file first", end) from None
    if 2 * len(mapping) < len(items):
        raise _fault("the mapping that ends here repeats a key: put --- between documents", end)
    if merged := mapping.pop("<<", None):
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise _fault("not valid YAML: << merges only mappings", end)
            mapping |= {key: value for key, value in other.items() if key not in mapping}
    return {key: value for key, value in mapping.items() if value is not None} if None in items else mapping


def _fault(cause: str, event: Any) -> InvalidWorkflow:
    return InvalidWorkflow(cause, field=f"line {event.start_mark.line + 1}")
