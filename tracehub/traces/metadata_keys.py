"""The metadata keys that the hub knows, and their synonyms. Staff list them; no trace adds one."""

import re
from collections.abc import Mapping
from typing import TypeVar

from tracehub.core.sql import select
from tracehub.traces.models import MetadataKey
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import MetadataValue
from tracehub.workflow.units import parse_bytes

Kind = MetadataKey.Kind
Synonyms = Mapping[str, tuple[str, str]]  # a synonym's key, and that key's kind

WELL_KNOWN = {
    name: MetadataKey(name=name, kind=kind, description=description)
    for name, kind, description in (
        ("workflow", Kind.TEXT, "The workflow's name, such as rnaseq."),
        ("input_bytes", Kind.NUMBER, "The size of the run's input, in bytes."),
        ("machine_type", Kind.TEXT, "The kind of machine, such as c5.2xlarge."),
        ("machine_count", Kind.NUMBER, "How many machines the run had."),
    )
}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_EXPECTED: dict[str, str] = {Kind.NUMBER: "must be a plain number", Kind.BOOLEAN: "must be true or false"}
# As JSON has it, so that a code like 007 stays text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(?P<inexact>(\.[0-9]+)?([eE][+-]?[0-9]+)?)")

_V = TypeVar("_V")


def known_keys() -> list[MetadataKey]:
    return [*WELL_KNOWN.values(), *MetadataKey.objects.filter(synonym_of="")]


def find_key(name: str) -> MetadataKey | None:
    return WELL_KNOWN.get(name) or MetadataKey.objects.filter(name=name).first()


def parse_entry(key: str, text: str) -> tuple[str, MetadataValue]:
    """A key and a value as someone typed them, ready to store. Raises `InvalidWorkflow`."""
    key, text = key.strip(), text.strip()
    check_metadata({key: 0})
    known = find_key(key)
    key = known.synonym_of or key if known else key
    kind = known.kind if known else None
    value: MetadataValue = text
    if kind == Kind.BOOLEAN:
        value = _TRUTHS.get(text.lower(), text)
    elif kind != Kind.TEXT and (number := _NUMBER.fullmatch(text)):
        value = float(text) if number["inexact"] else int(text)
    elif key == "input_bytes":
        try:
            value = parse_bytes(text)
        except ValueError:
            raise InvalidWorkflow("must be bytes, or a size like 8 GB", field=f"metadata.{key}") from None
    check_kinds({key: value})
    check_metadata({key: value})
    return key, value


def check_kinds(metadata: Mapping[str, object]) -> None:
    for key in known_keys():
        if metadata.get(key.name) is not None and not _fits(metadata[key.name], key.name, key.kind):
            raise InvalidWorkflow(_EXPECTED.get(key.kind, "must be a text"), field=f"metadata.{key.name}")


def synonyms() -> Synonyms:
    rows = select("SELECT name, synonym_of, kind FROM traces_metadatakey WHERE synonym_of <> ''")
    return {name: (key, kind) for name, key, kind in rows}


def without_synonyms(metadata: dict[str, _V], known: Synonyms) -> dict[str, _V]:
    """No value is lost: one that does not suit its new key, or contradicts it, stays under the old."""
    for name in sorted(known.keys() & metadata.keys()):
        (key, kind), value = known[name], metadata[name]
        if _fits(value, key, kind) and metadata.get(key, value) == value:
            metadata = {key if each == name else each: its_value for each, its_value in metadata.items()}
    return metadata


def _fits(value: object, key: str, kind: str) -> bool:
    if kind == Kind.TEXT:
        return value is not None
    if kind == Kind.BOOLEAN or isinstance(value, bool):
        return kind == Kind.BOOLEAN and isinstance(value, bool)
    return isinstance(value, int | float) and (value >= 0 or key not in WELL_KNOWN)
