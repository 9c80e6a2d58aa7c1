"""Figures and names as the pages spell them."""

from django import template

from tracehub.traces.metadata_keys import WELL_KNOWN
from tracehub.traces.serializers import TraceSummary
from tracehub.workflow import units
from tracehub.workflow.cost import format_chance, format_cost
from tracehub.workflow.metadata_values import SIZE_KEYS, amount, spelled
from tracehub.workflow.types import Metadata, MetadataValue, Workflow

_KEYS_IN_A_LINE = 4

register = template.Library()
register.filter("duration", units.format_duration)
register.filter("cost", format_cost)
register.filter("chance", format_chance)
grouped = register.filter("grouped", units.format_number)


@register.filter
def metadata_value(value: MetadataValue, key: str) -> str:
    size = amount({key: value}, key) if key in SIZE_KEYS else None
    return spelled(value) if size is None else units.format_bytes(size)


@register.filter
def entries(metadata: Metadata) -> list[tuple[str, MetadataValue]]:
    """In a template, `metadata.items` would be the value of a key named "items"."""
    return sorted(metadata.items(), key=lambda entry: (entry[0] not in WELL_KNOWN, entry[0]))


@register.filter
def metadata_line(metadata: Metadata) -> str:
    shown = [(key, value) for key, value in entries(metadata) if key != "workflow"][:_KEYS_IN_A_LINE]
    return " · ".join(f"{key}: {metadata_value(value, key)}" for key, value in shown)


@register.filter
def trace_title(trace: TraceSummary | Workflow) -> str:
    return str(trace.metadata.get("workflow", "")).strip() or f"{trace.engine.capitalize()} run"


@register.filter
def short_id(trace: TraceSummary) -> str:
    """Its end, as ids of one day begin alike."""
    return trace.id.hex[-6:]


@register.filter
def start(trace: TraceSummary) -> str:
    return units.format_start(trace.started_at, mine=trace.mine)


@register.filter
def moment(seconds: float) -> str:
    return units.format_start(seconds, mine=True)


@register.filter
def signed(number: float) -> str:
    return "\N{MINUS SIGN}" * (number < 0) + units.format_number(abs(number))


@register.filter
def or_dash(number: float) -> str:
    return signed(number) if number else units.UNKNOWN


@register.filter
def tone(status: str) -> str:
    """The class of a status's badge."""
    return {"succeeded": "success", "done": "success", "failed": "error"}.get(status, "accent")
