"""A workflow's spec as tasks and edges. A task is a step that runs no other steps, named by the steps above it."""

import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from msgspec.structs import replace

from tracehub.formats.argo.manifest import DagTemplate, Manifest, Spec, TemplateSpec, WorkflowStep
from tracehub.formats.argo.parameters import Parameters, Values
from tracehub.formats.argo.pods import Pods
from tracehub.formats.limits import MAX_JSON_DEPTH
from tracehub.workflow import templates
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_EDGES, MAX_INSTANCES, MAX_TASKS
from tracehub.workflow.types import NO_REQUEST, Task

EXIT = "onExit"
Library = Mapping[str, Spec]  # WorkflowTemplates, by `Reference.scope`

_LOCAL = ""
_MOST_STEPS = 5 * MAX_TASKS
_DEPENDENCY = re.compile(r"(?<![\w.-])\w[\w-]*")  # in `a.Succeeded && (b || !c.Failed)`
_NO_TEMPLATE = "the WorkflowTemplate that it refers to is not among the files: give that too"


class _Call(NamedTuple):
    """Where a step stands."""

    path: str
    scope: str
    pointer: str | None
    inputs: Values
    instances: int
    callers: Mapping[int, str]  # the path at which each enclosing template was entered
    instances_known: bool = True


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path and name else path or name


class TemplateGraph:
    """Raises `InvalidWorkflow`."""

    def __init__(self, manifest: Manifest, library: Library) -> None:
        self.tasks: dict[str, Task] = {}
        self.definitions: dict[str, TemplateSpec] = {}  # by task
        self.recursions: dict[
            str, str
        ] = {}  # from a step that calls an enclosing template to that one's path
        self.missing_templates = 0
        self._for_patching: dict[int, templates.Template] = {}
        self._steps = self._edges = 0
        own = manifest.spec.workflow_spec or manifest.spec
        spec = _effective(own, manifest, library)
        self.parameters = Parameters(spec.arguments, own.arguments)
        self.pods = Pods(spec, self.parameters)
        self._templates = _templates(spec, manifest, library)
        if not spec.entrypoint:
            raise InvalidWorkflow("is missing", field="spec.entrypoint")
        self.root = spec.entrypoint
        entry = WorkflowStep(template=spec.entrypoint, on_exit=spec.on_exit, hooks=spec.hooks)
        given = self.parameters.named(spec.arguments, {}) | self.parameters.named(own.arguments, {})
        self._step(entry, _Call("", _LOCAL, None, {}, 1, {}), [], given)

    @property
    def templates(self) -> list[templates.Template]:
        return list(self._for_patching.values())

    def _step(
        self, step: WorkflowStep, call: _Call, after: list[str], given: Values | None = None
    ) -> list[str]:
        """Adds its tasks, and returns those that a later step waits for."""
        self._steps += 1
        if self._steps > _MOST_STEPS or len(self.tasks) > MAX_TASKS:
            raise InvalidWorkflow(f"more than the limit of {MAX_TASKS:,} tasks", field="spec.templates")
        self._count_edges(after)
        repeats = self.parameters.repeats(step, call.inputs)
        instances = min(call.instances * (1 if repeats is None else repeats), MAX_INSTANCES + 1)
        call = call._replace(
            path=joined(call.path, step.name),
            instances=instances,
            instances_known=call.instances_known and repeats is not None,
        )
        given = self.parameters.named(step.arguments, call.inputs) if given is None else given
        last = self._call(step, call, after, given)
        hooks = (step.hooks or {}) | ({"exit": WorkflowStep(template=step.on_exit)} if step.on_exit else {})
        for name, hook in hooks.items():
            if name != "exit":
                self._step(
                    replace(hook, name=f"hooks.{name}", hooks=None), call._replace(pointer=None), after
                )
        if "exit" in hooks:
            return self._step(
                replace(hooks["exit"], name=EXIT, hooks=None), call._replace(pointer=None), last
            )
        return last

    def _call(self, step: WorkflowStep, call: _Call, after: list[str], given: Values) -> list[str]:
        scope, name = call.scope, step.template
        if reference := step.template_ref:
            scope, name = reference.scope, self.parameters.fill(reference.template, call.inputs)
        if step.inline:
            template, pointer = step.inline, call.pointer and f"{call.pointer}/inline"
        elif found := self._templates.get((scope, self.parameters.fill(name, call.inputs))):
            template, pointer = found
        elif reference or scope != _LOCAL or "{{" in name:
            self.missing_templates += 1
            return self._add(
                Task(call.path or self.root, after, call.instances, instances_known=call.instances_known)
            )
        else:
            raise InvalidWorkflow("a step names a template that the workflow lacks", field="spec.templates")
        inputs = {**self.parameters.named(template.inputs, {}), **given}
        call = call._replace(scope=scope, pointer=pointer, inputs=inputs)
        if template.dag is None and template.steps is None:
            return self._leaf(template, step, call, after)
        if id(template) in call.callers:
            self.recursions[call.path] = call.callers[id(template)]
            return after
        if len(call.callers) == MAX_JSON_DEPTH:
            raise InvalidWorkflow(f"templates are nested deeper than the limit of {MAX_JSON_DEPTH} levels")
        call = call._replace(callers={**call.callers, id(template): call.path})
        if template.dag:
            return self._dag(template.dag, call, after)
        for group, steps in enumerate(template.steps or ()):
            ends = [self._step(each, _at(call, f"steps/{group}/{n}"), after) for n, each in enumerate(steps)]
            after = self._union(ends) if steps else after
        return after

    def _dag(self, dag: DagTemplate, call: _Call, after: list[str]) -> list[str]:
        steps = {step.name: (position, step) for position, step in enumerate(dag.tasks or ())}
        needs = {
            name: [*(step.dependencies or ()), *_DEPENDENCY.findall(step.depends)]
            for name, (_, step) in steps.items()
        }
        awaited = {name for names in needs.values() for name in names}
        if len(steps) < len(dag.tasks or ()) or not awaited <= steps.keys():
            raise InvalidWorkflow("a DAG repeats a task's name, or depends on one that it lacks", field="dag")
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            raise InvalidWorkflow("the dependencies form a cycle", field="dag") from None
        targets = [name for name in self.parameters.fill(dag.target, call.inputs).split() if name in steps]
        targets = targets or [name for name in steps if name not in awaited]
        wanted = set(targets)
        for name in reversed(order):
            wanted.update(needs[name] if name in wanted else ())
        ends: dict[str, list[str]] = {}
        for name in filter(wanted.__contains__, order):
            position, step = steps[name]
            before = self._union([ends[other] for other in needs[name]]) if needs[name] else after
            ends[name] = self._step(step, _at(call, f"dag/tasks/{position}"), before)
        return self._union([ends[name] for name in targets]) if targets else after

    def _leaf(self, template: TemplateSpec, step: WorkflowStep, call: _Call, after: list[str]) -> list[str]:
        pod = self.pods.of(template, call.inputs)
        requested = None if pod.requested == NO_REQUEST else pod.requested
        task = Task(call.path or self.root, after, call.instances, template.name or None, requested)
        task.instances_known = call.instances_known
        self.definitions[task.id] = template
        if pod.containers:
            name = step.name if step.inline else template.name
            if id(template) not in self._for_patching:
                self._for_patching[id(template)] = self.pods.for_patching(
                    template, call.inputs, name, call.pointer
                )
            self._for_patching[id(template)].tasks.append(task.id)
        added = self._add(task)
        # Later steps wait only until a daemon is ready.
        return after if template.daemon else added

    def _add(self, task: Task) -> list[str]:
        if self.tasks.setdefault(task.id, task) is not task:
            raise InvalidWorkflow("two steps of one template have the same name", field="steps")
        return [task.id]

    def _union(self, lists: list[list[str]]) -> list[str]:
        for names in lists:
            self._count_edges(names)
        return list(dict.fromkeys(name for names in lists for name in names))

    def _count_edges(self, names: list[str]) -> None:
        """An edge is counted again at each level that it passes."""
        self._edges += len(names)
        if self._edges > 10 * MAX_EDGES:
            raise InvalidWorkflow(f"more than the limit of {MAX_EDGES:,} edges", field="spec.templates")


def _at(call: _Call, place: str) -> _Call:
    return call._replace(pointer=call.pointer and f"{call.pointer}/{place}")


def _effective(own: Spec, manifest: Manifest, library: Library) -> Spec:
    if not own.workflow_template_ref:
        return own
    if manifest.status and manifest.status.stored_workflow_template_spec:
        return manifest.status.stored_workflow_template_spec
    if not (base := library.get(own.workflow_template_ref.scope)):
        raise InvalidWorkflow(_NO_TEMPLATE, field="spec.workflowTemplateRef")
    fields = (name for name in own.__struct_fields__ if name != "arguments" and getattr(own, name))
    return replace(base, **{name: getattr(own, name) for name in fields})


def _templates(
    spec: Spec, manifest: Manifest, library: Library
) -> dict[tuple[str, str], tuple[TemplateSpec, str | None]]:
    """By scope and name, each with its place in the manifest that a patch is for."""

    def elsewhere() -> Iterator[tuple[str, TemplateSpec]]:
        yield from ((scope, each) for scope, other in library.items() for each in other.templates or ())
        stored = manifest.status.stored_templates if manifest.status else None
        yield from ((key.rpartition("/")[0], each) for key, each in (stored or {}).items())

    found: dict = {(scope, each.name): (each, None) for scope, each in elsewhere()}
    is_cron = manifest.spec.workflow_spec and manifest.spec.workflow_spec.templates
    base = "/spec/workflowSpec" if is_cron else "/spec"
    itself = [spec.workflow_template_ref.scope] if spec.workflow_template_ref else []
    for scope in (_LOCAL, *itself, *filter(None, [scope_of(manifest)])):
        for position, each in enumerate(spec.templates or ()):
            found[scope, each.name] = each, f"{base}/templates/{position}"
    return found


def scope_of(manifest: Manifest) -> str | None:
    """How others refer to it."""
    level = {"WorkflowTemplate": "namespaced", "ClusterWorkflowTemplate": "cluster"}.get(manifest.kind)
    return level and f"{level}/{manifest.metadata.name}"
