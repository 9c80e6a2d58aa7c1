"""One manifest as a plan or, with its status, a trace."""

import re
from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from tracehub.formats.argo import metrics
from tracehub.formats.argo.manifest import Manifest, Status, nodes_of
from tracehub.formats.argo.nodes import Nodes, moment
from tracehub.formats.argo.outline import Library, TemplateGraph, joined, scope_of
from tracehub.formats.attempts import build_task, earliest, elapsed
from tracehub.formats.files import File
from tracehub.workflow import types
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.outcomes import nearest_ancestors
from tracehub.workflow.types import Task, Workflow

_ENDINGS: dict[str, types.Status] = {"Succeeded": "succeeded", "Failed": "failed", "Error": "failed"}
_PHASES = {"", "Pending", "Running", "Skipped", "Omitted", *_ENDINGS}
# A short number in `generateName` is part of the name, as in `resnet-50-`.
_dates_a_run = re.compile(r"\d{4}|(?=.*\d)[0-9a-f]{6,}").fullmatch
# A number or a time, a piece of a hash, or five of the characters that Kubernetes adds to `generateName`.
_numbers_a_run = re.compile(r"\d+|(?=.*\d)[0-9a-f]{4,}|[bcdfghj-np-tv-xz24-9]{5}").fullmatch
_DAY = re.compile(r"-\d{4}-\d\d-\d\d(?:[-t][\d-]{1,9})?\Z")
_NO_NODES = (
    "the run's nodes are not in the file, as Argo moves large and archived ones to its database: "
    "with ARGO_SERVER set, give the output of `argo get NAME -o json`"
)
_NO_USAGE = f"Argo records no usage, so cores and memory keep their requests: {metrics.HOW}"
_SOME_USAGE = (
    "usage is unknown for pods that the Prometheus export lacks, or has too few samples of: "
    "they ran between two scrapes, or outside the query's range"
)
_PENDING = f"a pod's time includes its wait for a node, unless the Prometheus export has {metrics.START}"
_OPEN_LOOPS = "a loop over a step's output counts as often as in a past run or, with none, once"
_MISSING = (
    "a step's template is in no file, so it counts as one task with no request: give its WorkflowTemplate"
)
_EXPRESSIONS = "requests that come from an expression or a step's output are unknown, and are never changed"


def read_manifest(
    manifest: Manifest, file: File, library: Library, usage: metrics.Metrics
) -> tuple[Workflow, list[str]]:
    """With notes on what is missing. Raises `InvalidWorkflow`."""
    status = manifest.status or Status()
    found = nodes_of(status, file)
    if not found and _lacks_its_nodes(manifest, status):
        raise InvalidWorkflow(_NO_NODES, field="status.nodes")
    outline = TemplateGraph(manifest, library)
    plan = Workflow(
        engine="argo",
        status="planned",
        job_key=_workflow_name(manifest),
        templates=outline.templates,
        tasks=[*outline.tasks.values()],
    )
    if not found:
        notes = [_OPEN_LOOPS] * any(not task.instances_known for task in plan.tasks) + [_MISSING] * bool(
            outline.missing_templates
        )
        return _with_only(plan, {task.id for task in plan.tasks if task.instances}), notes
    if not (status.phase or status.started_at):
        raise InvalidWorkflow("the file is cut short: it has neither phase nor startedAt", field="status")
    if not {status.phase, *(node.phase for node in found.values())} <= _PHASES:
        raise InvalidWorkflow("a phase is none of Argo's, such as Succeeded", field="status")
    start = moment(status.started_at) or earliest(moment(node.started_at) for node in found.values())
    nodes = Nodes(found, manifest, outline, usage, start)
    ending, end, meta = _ENDINGS.get(status.phase, "running"), moment(status.finished_at), manifest.metadata
    tasks = [
        _task(outline.tasks.get(name, Task(name)), nodes, start, ending)
        for name in outline.tasks | nodes.attempts
    ]
    is_inferred = not status.phase and all(_has_succeeded(task, nodes) for task in tasks)
    if is_inferred:
        ending, end = "succeeded", end or max(moment(node.finished_at) or 0 for node in found.values())
    trace = replace(
        plan,
        # A name can be used again.
        run_id="/".join(filter(None, (meta.name, meta.uid[:8]))) or None,
        status=ending,
        status_inferred=is_inferred,
        started_at=start,
        runtime_s=elapsed(start, end) if ending != "running" and start and end and start <= end else None,
        resumed=nodes.reuses_results,
        edges_known=nodes.attempts.keys() <= outline.tasks.keys(),
        sampled_peaks=nodes.measured_pods > 0,
        tasks=tasks,
    )
    to_come = [] if ending == "succeeded" else [task.id for task in tasks if _may_run(task, nodes, ending)]
    return _with_only(trace, {*nodes.attempts, *to_come}), list(_notes(nodes, usage))


def _lacks_its_nodes(manifest: Manifest, status: Status) -> bool:
    """A run can fail before it has any. `argo list` prints only a summary of an archived one."""
    is_summary = not (manifest.spec.entrypoint or manifest.spec.workflow_template_ref)
    return bool(
        status.offload_node_status_version
        or status.phase == "Succeeded"
        or (status.finished_at and (is_summary or not status.phase))
    )


def _workflow_name(manifest: Manifest) -> str | None:
    """What its runs share. Very many workflows have steps of the same names, such as `main`."""
    meta, spec = manifest.metadata, manifest.spec.workflow_spec or manifest.spec
    if spec.workflow_template_ref:
        return spec.workflow_template_ref.name or None
    if scope_of(manifest):
        return meta.name or None
    parts = _DAY.sub("", (meta.generate_name or meta.name).rstrip("-")).split("-")
    while len(parts) > 1 and (_dates_a_run if meta.generate_name else _numbers_a_run)(parts[-1]):
        parts.pop()
    return "-".join(parts) or None


def _task(planned: Task, nodes: Nodes, start: float | None, ending: types.Status) -> Task:
    if not (attempts := nodes.attempts.get(planned.id)):
        return planned
    task = replace(build_task(planned.id, attempts, start), parents=planned.parents, tool=planned.tool)
    if ending == "succeeded":
        return task
    is_under_way = planned.instances > task.instances or not all(attempt.outcome for attempt in attempts)
    if ending == "running" and (is_under_way or task.id in nodes.retrying):
        task.runtime_s = None
    return replace(task, instances=max(task.instances, planned.instances))


def _has_succeeded(task: Task, nodes: Nodes) -> bool:
    attempts = nodes.attempts.get(task.id, ())
    return len({each.instance for each in attempts if each.outcome == "succeeded"}) == task.instances


def _may_run(task: Task, nodes: Nodes, ending: types.Status) -> bool:
    """A failed run keeps the tasks that its failure held up. One under way must not wait for them."""
    paths = list(accumulate(task.id.split("."), joined))
    is_omitted = ending == "running" and not nodes.omitted.isdisjoint(paths)
    return task.instances > 0 and nodes.skipped.isdisjoint(paths) and not is_omitted


def _with_only(workflow: Workflow, names: set[str]) -> Workflow:
    if len(names) == len(workflow.tasks):
        return workflow
    parents = nearest_ancestors(workflow, among=names)
    tasks = [replace(task, parents=parents[task.id]) for task in workflow.tasks if task.id in names]
    return replace(workflow, tasks=tasks)


def _notes(nodes: Nodes, usage: metrics.Metrics) -> Iterator[str]:
    if nodes.measured_pods < nodes.pods:
        yield _SOME_USAGE if usage else _NO_USAGE
    if nodes.pods and not usage.has_starts:
        yield _PENDING
    if nodes.has_unknown_requests:
        yield _EXPRESSIONS
