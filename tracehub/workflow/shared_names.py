"""The names that an upload shares only by choice: its tasks' tools, and its pipeline's if that is public."""

import re

from msgspec.structs import replace

from tracehub.workflow.metadata import without_keys
from tracehub.workflow.types import Metadata, Pipeline, Workflow

VERSION_KEY = "pipeline_version"
_KEYS = ("workflow", VERSION_KEY)

# An address does not say whether its repository is private, so only these GitHub organizations count as public.
_PUBLISHERS = ("nf-core", "nextflow-io", "epi2me-labs", "sanger-tol", "genomic-medicine-sweden")
_NAME = rf"(?:{'|'.join(_PUBLISHERS)})/[a-z0-9][a-z0-9_.-]{{0,99}}?"
_is_public = re.compile(_NAME).fullmatch
_ADDRESS = re.compile(rf"(?:https?://github\.com/|(?:ssh://)?git@github\.com[:/])({_NAME})(?:\.git)?/?")
# Any other branch may exist in a local clone alone, and be named after a person or a project.
_is_version = re.compile(
    r"v?[0-9]{1,4}(?:\.[0-9]{1,4}){0,3}(?:[.-]?(?:dev|rc|alpha|beta)[0-9]{0,3})?|master|main|dev|[0-9a-f]{7,40}"
).fullmatch


def public_pipeline(address: str, revision: str) -> Pipeline | None:
    """Of a Git repository. One with credentials in its address, or on another host, is not known to be public."""
    if not (found := _ADDRESS.fullmatch(address.strip().lower())):
        return None
    return Pipeline(found[1], revision if _is_version(revision) else None)


def with_names(workflow: Workflow) -> Workflow:
    """Its pipeline's name and version become metadata, unless a user typed those keys."""
    pipeline = workflow.pipeline
    # A native file may say anything here.
    if not pipeline or workflow.engine.lower() != "nextflow" or not _is_public(pipeline.name):
        return workflow
    names: Metadata = {"workflow": pipeline.name}
    if pipeline.version and _is_version(pipeline.version):
        names[VERSION_KEY] = pipeline.version
    derived_keys = sorted({*workflow.derived_keys, *names.keys() - workflow.metadata.keys()})
    return replace(workflow, metadata=names | workflow.metadata, derived_keys=derived_keys)


def without_names(workflow: Workflow) -> Workflow:
    """The workflow itself, if it has none. What a user typed stays."""
    if names := derived_names(workflow):
        workflow = without_keys(workflow, names)
    if any(task.tool for task in workflow.tasks):
        workflow = replace(workflow, tasks=[replace(task, tool=None) for task in workflow.tasks])
    return workflow


def derived_names(workflow: Workflow) -> Metadata:
    return {
        key: workflow.metadata[key]
        for key in _KEYS
        if key in workflow.derived_keys and key in workflow.metadata
    }


def tools_of(workflow: Workflow) -> list[str]:
    return list(dict.fromkeys(task.tool for task in workflow.tasks if task.tool))


def has_names(workflow: Workflow) -> bool:
    return bool(derived_names(workflow)) or any(task.tool for task in workflow.tasks)
