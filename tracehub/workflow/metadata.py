"""Whose metadata stands. A user typed each value, unless `Workflow.derived_keys` says that a reader derived it."""

from collections.abc import Collection

from msgspec.structs import replace

from tracehub.workflow.types import Metadata, Workflow


def as_derived(workflow: Workflow) -> Workflow:
    """What a reader made of an engine's files."""
    return replace(workflow, derived_keys=sorted(workflow.metadata)) if workflow.metadata else workflow


def with_typed(workflow: Workflow, typed: Metadata) -> Workflow:
    derived_keys = [key for key in workflow.derived_keys if key not in typed]
    return replace(workflow, metadata=workflow.metadata | typed, derived_keys=derived_keys)


def without_keys(workflow: Workflow, keys: Collection[str]) -> Workflow:
    metadata = {key: value for key, value in workflow.metadata.items() if key not in keys}
    return replace(
        workflow, metadata=metadata, derived_keys=[key for key in workflow.derived_keys if key in metadata]
    )


def typed_metadata(workflow: Workflow) -> Metadata:
    return {key: value for key, value in workflow.metadata.items() if key not in workflow.derived_keys}


def with_merged_metadata(
    merged: Workflow, stored: Workflow, sent: Workflow, *, sent_is_fuller: bool
) -> Workflow:
    """Of two typed values the later stands, and of two derived ones the fuller trace's. Typed beats derived."""
    metadata = stored.metadata | sent.metadata if sent_is_fuller else sent.metadata | stored.metadata
    typed = typed_metadata(stored) | typed_metadata(sent)
    return replace(merged, metadata=metadata | typed, derived_keys=sorted(metadata.keys() - typed.keys()))
