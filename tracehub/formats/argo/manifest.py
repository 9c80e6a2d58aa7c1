"""The fields of Argo's resources that are read, and the ways in which a file holds them."""

import base64
import binascii
import io
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from tracehub.formats import documents, yaml_documents
from tracehub.formats.files import File
from tracehub.workflow.errors import InvalidWorkflow

KINDS = ("Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate", "CronWorkflow")
Scalar = str | int | float | bool | None

_ANY = msgspec.json.Decoder()
_is_json_lines = re.compile(rb"\s*\{.*\}\s*\n\s*\{").match


class _Resource(Struct, rename="camel", gc=False):
    pass


class Parameter(_Resource):
    name: str = ""
    value: Any = None
    default: Any = None


class Arguments(_Resource):
    parameters: list[Parameter] | None = None


class ResourceRequirements(_Resource):
    requests: dict[str, Scalar] | None = None
    limits: dict[str, Scalar] | None = None


class Container(_Resource):
    name: str = ""
    resources: ResourceRequirements | None = None


class PodSpec(_Resource):
    containers: list[Container] | None = None
    active_deadline_seconds: Scalar = None


class RetryStrategy(_Resource):
    limit: Scalar = None
    retry_policy: str = ""
    expression: str = ""


class Reference(_Resource):
    name: str = ""
    template: str = ""
    cluster_scope: bool = False

    @property
    def scope(self) -> str:
        """As `status.storedTemplates` spells it."""
        return f"{'cluster' if self.cluster_scope else 'namespaced'}/{self.name}"


class Sequence(_Resource):
    count: Scalar = None
    start: Scalar = None
    end: Scalar = None


class WorkflowStep(_Resource):
    """A step, a DAG's task or a hook."""

    name: str = ""
    template: str = ""
    template_ref: Reference | None = None
    inline: "TemplateSpec | None" = None
    arguments: Arguments | None = None
    dependencies: list[str] | None = None
    depends: str = ""
    with_items: list[Any] | None = None
    with_param: str = ""
    with_sequence: Sequence | None = None
    on_exit: str = ""
    hooks: "dict[str, WorkflowStep] | None" = None


class DagTemplate(_Resource):
    tasks: list[WorkflowStep] | None = None
    target: str = ""


class TemplateSpec(_Resource):
    name: str = ""
    inputs: Arguments | None = None
    dag: DagTemplate | None = None
    steps: list[list[WorkflowStep]] | None = None
    container: Container | None = None
    script: Container | None = None
    container_set: PodSpec | None = None
    daemon: bool = False
    active_deadline_seconds: Scalar = None
    timeout: str = ""
    retry_strategy: RetryStrategy | None = None
    pod_spec_patch: str = ""
    pod_resources: ResourceRequirements | None = None


class Spec(_Resource):
    entrypoint: str = ""
    templates: list[TemplateSpec] | None = None
    template_defaults: TemplateSpec | None = None
    workflow_template_ref: Reference | None = None
    arguments: Arguments | None = None
    retry_strategy: RetryStrategy | None = None
    pod_spec_patch: str = ""
    pod_resources: ResourceRequirements | None = None
    on_exit: str = ""
    hooks: dict[str, WorkflowStep] | None = None
    workflow_spec: "Spec | None" = None  # of a CronWorkflow


class Memoization(_Resource):
    hit: bool = False


class Node(_Resource):
    name: str
    type: str
    boundary_id: str = field(default="", name="boundaryID")
    template_name: str = ""
    template_ref: Reference | None = None
    phase: str = ""
    message: str = ""
    started_at: str | None = None
    finished_at: str | None = None
    inputs: Arguments | None = None
    memoization_status: Memoization | None = None


class Status(_Resource):
    phase: str = ""
    started_at: str | None = None
    finished_at: str | None = None
    nodes: dict[str, Node] | None = None
    compressed_nodes: str = ""
    offload_node_status_version: str = ""
    stored_templates: dict[str, TemplateSpec] | None = None
    stored_workflow_template_spec: Spec | None = None


class ObjectMeta(_Resource):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""


class Manifest(_Resource):
    spec: Spec
    kind: str
    metadata: ObjectMeta = field(default_factory=ObjectMeta)
    status: Status | None = None


_NODES = msgspec.json.Decoder(dict[str, Node])


def resources_in(file: File) -> Iterator[dict]:
    """Argo's resources among a file's documents, lines or lists. Raises `InvalidWorkflow`."""
    content = file.read_bytes()
    if not file.starts_as_json:
        found = yaml_documents.load_all(content)
    else:
        texts = (
            filter(bytes.strip, content.splitlines()) if _is_json_lines(content) else documents.split(content)
        )
        found = [documents.decode(text, _ANY) for text in texts]
    for document in found:
        listed = document.get("items", [document]) if isinstance(document, dict) else document
        for item in listed if isinstance(listed, list) else ():
            if isinstance(item, dict) and item.setdefault("kind", _kind_of(item)) in KINDS:
                yield item


def _kind_of(resource: dict) -> str:
    """The argo command leaves it out. Only a template is stored without a status."""
    meta = resource.get("metadata")
    if "status" in resource or not (isinstance(meta, dict) and "name" in meta and "uid" in meta):
        return "Workflow"
    return "WorkflowTemplate" if "namespace" in meta else "ClusterWorkflowTemplate"


def nodes_of(status: Status, file: File) -> dict[str, Node]:
    if status.nodes or not status.compressed_nodes:
        return status.nodes or {}
    place = "status.compressedNodes"
    try:
        packed = base64.b64decode(status.compressed_nodes)
    except (binascii.Error, ValueError):
        raise InvalidWorkflow("is cut short, or is not base64", field=place) from None
    inner = file.embedded(lambda: io.BytesIO(packed))
    content = inner.read_bytes()
    if inner.damage or not inner.starts_as_json:
        cause = inner.damage or "only gzip and zstd are expanded: give the output of `argo get -o json`"
        raise InvalidWorkflow(cause, field=place)
    return documents.decode(content, _NODES)
