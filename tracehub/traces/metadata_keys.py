"""The metadata keys that the hub knows, and their synonyms. Staff list them; no trace adds one."""

from collections.abc import Mapping
from typing import TypeVar

from tracehub.core.sql import select
from tracehub.traces.models import MetadataKey
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.metadata_values import AMOUNT_KEYS, amount_fault, parse_number, parse_value
from tracehub.workflow.types import MetadataValue

Kind = MetadataKey.Kind
Synonyms = Mapping[str, tuple[str, str]]  # a synonym's key, and that key's kind

WELL_KNOWN = {
    name: MetadataKey(name=name, kind=kind, description=description)
    for name, kind, description in (
        ("workflow", Kind.TEXT, "The workflow's name, such as rnaseq."),
        ("input_bytes", Kind.NUMBER, "The size of the run's input, in bytes."),
        ("samples", Kind.NUMBER, "How many samples the input had."),
        ("machine_type", Kind.TEXT, "The kind of machine, such as c5.2xlarge."),
        ("machine_count", Kind.NUMBER, "How many machines the run had."),
        ("machine_cores", Kind.NUMBER, "How many cores one machine had."),
        ("machine_memory", Kind.NUMBER, "How much memory one machine had, in bytes."),
        ("cluster_cores", Kind.NUMBER, "How many cores the run could use at once."),
        ("cluster_memory", Kind.NUMBER, "How much memory it could use at once, in bytes."),
    )
}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_EXPECTED: dict[str, str] = {Kind.NUMBER: "must be a plain number", Kind.BOOLEAN: "must be true or false"}

_V = TypeVar("_V")


def known_keys() -> list[MetadataKey]:
    return [*WELL_KNOWN.values(), *MetadataKey.objects.filter(synonym_of="").exclude(name__in=WELL_KNOWN)]


def find_key(name: str) -> MetadataKey | None:
    return WELL_KNOWN.get(name) or MetadataKey.objects.filter(name=name).first()


def parse_entry(key: str, text: str) -> tuple[str, MetadataValue]:
    """A key and a value as someone typed them, ready to store. Raises `InvalidWorkflow`."""
    key, text = key.strip(), text.strip()
    check_metadata({key: 1})
    known = find_key(key)
    key = known.synonym_of or key if known else key
    kind = known.kind if known else None
    value = text if kind == Kind.TEXT else parse_value(key, text)
    if kind == Kind.BOOLEAN:
        value = _TRUTHS.get(text.lower(), text)
    elif kind == Kind.NUMBER and isinstance(value, str) and (number := parse_number(text)) is not None:
        value = number
    check_kinds({key: value})
    check_metadata({key: value})
    return key, value


def check_kinds(metadata: Mapping[str, object]) -> None:
    """Of the keys that staff have described. `check_metadata` has the rules of the well-known ones."""
    for key in known_keys()[len(WELL_KNOWN) :]:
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
    if key in AMOUNT_KEYS:
        return not amount_fault(key, value)
    if kind == Kind.TEXT:
        return value is not None
    if kind == Kind.BOOLEAN or isinstance(value, bool):
        return kind == Kind.BOOLEAN and isinstance(value, bool)
    return isinstance(value, int | float)
