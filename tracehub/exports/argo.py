"""A JSON patch for an Argo manifest: each template's requests, memory limit and deadline, raised on retry."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from tracehub.exports.amounts import ATTEMPTS, Amount, Unit
from tracehub.exports.by_tool import merged
from tracehub.exports.settings import RETRY_POLICY, Answers, Caps, ExportError, Setting, comments, sizing_for
from tracehub.workflow.estimate import TaskEstimate
from tracehub.workflow.templates import POD_PATCH_MARK, RETRY_MARK, Template
from tracehub.workflow.types import NO_REQUEST, Requested, Task, Workflow
from tracehub.workflow.units import MIB, format_bytes, format_cores, format_duration

FILENAME = "tracehub-argo-patch.yaml"

_USAGE = [
    "Resources recommended by TraceHub, as a JSON patch for Argo 3.5 or later. Apply it to the manifest that",
    "has the templates. It is refused if they have moved since:",
    f"  kubectl patch --local -f workflow.yaml --type json --patch-file {FILENAME} -o yaml",
]
_NO_MANIFEST = (
    "an Argo patch needs the workflow's manifest, which the hub never keeps: estimate from its file"
)
_MEBIBYTE, _SECOND = Unit(MIB), Unit(1)
# No scheduler refuses a deadline, so what was granted before bounds none.
_LONGEST_S = 365 * 86_400
# The last attempt of a template that had no deadline must not die of a new one.
_LAST_DEADLINE_S = 7 * 86_400
_ROOM_BELOW_LIMIT = 1.25


class _Change(NamedTuple):
    """The lists have an entry for each attempt, and are empty for what is left as it is."""

    template: Template
    notes: list[str]
    cores: float | None
    request_mib: list[int]
    limit_mib: list[int]
    seconds: list[int]


def obstacle(plan: Workflow) -> str | None:
    return _NO_MANIFEST if plan.templates is None else None


def write(answers: Answers, caps: Caps) -> str:
    changes, remarks = _changes(answers, caps)
    lines = list(comments("#", [*_USAGE, *remarks]))
    operations = [list(_operations(change)) for change in changes]
    for change, its_operations in zip(changes, operations, strict=True):
        lines += ["", *comments("#", change.notes)]
        lines += [line for each in its_operations for line in _as_yaml(*each)]
    return "\n".join([*lines, *([] if any(operations) else ["[]"])]) + "\n"


def first_attempts(answers: Answers, caps: Caps) -> dict[str, Requested]:
    return {
        task: Requested(change.cores, next(iter(change.request_mib), 0) * MIB or None, *change.seconds[:1])
        for change in _changes(answers, caps)[0]
        for task in change.template.tasks
    }


def _changes(answers: Answers, caps: Caps) -> tuple[list[_Change], list[str]]:
    if not answers or obstacle(answers[0][0]):
        raise ExportError(_NO_MANIFEST)
    plan, estimate = answers[0]
    templates = plan.templates or []
    names = {task for template in templates for task in template.tasks}
    alike = [(other, each) for other, each in answers if other.job_key == plan.job_key]
    known: dict[str, tuple[Task, TaskEstimate]] = {}
    for other, each in reversed(alike):
        known |= {
            pair[0].id: pair for pair in zip(other.tasks, each.tasks, strict=True) if pair[0].id in names
        }
    pairs = [_for_template(str(number), each, known) for number, each in enumerate(templates)]
    sizing = sizing_for(
        [
            (
                replace(plan, tasks=[task for task, _ in pairs]),
                replace(estimate, tasks=[each for _, each in pairs]),
            )
        ],
        replace(caps, runtime_s=caps.runtime_s or _LONGEST_S),
        _MEBIBYTE,
        _SECOND,
    )
    sizing.caps, sizing.granted = caps, replace(sizing.granted, runtime_s=None)
    remarks = [*sizing.warnings, RETRY_POLICY, *sizing.bounds()]
    if len(alike) < len(answers):
        remarks.append("Warning: the files hold several workflows, and this is for one. Give one at a time.")
    return [
        _change(template, setting, answer, caps)
        for template, setting, (_, answer) in zip(templates, sizing.settings, pairs, strict=True)
    ], remarks


def _for_template(
    key: str, template: Template, known: dict[str, tuple[Task, TaskEstimate]]
) -> tuple[Task, TaskEstimate]:
    """A template must do for every step that runs it, so one with no evidence keeps it as it is."""
    pairs = [known.get(name) or (Task(name), TaskEstimate(name)) for name in template.tasks]
    task, answer = merged(key, pairs or [(Task(key), TaskEstimate(key))])
    unsized = [each.id for _, each in pairs if not (each.basis or each.evidence)]
    if 0 < len(unsized) < len(pairs):
        return task, TaskEstimate(
            key, basis=f"it keeps its requests, as its step {unsized[0]} has no evidence"
        )
    return task, answer


def _change(template: Template, setting: Setting, answer: TaskEstimate, caps: Caps) -> _Change:
    asked = setting.task.requested or NO_REQUEST
    notes = [template.name + setting.notes[0].removeprefix(setting.name), *setting.notes[1:]]
    attempts = min(template.attempts or ATTEMPTS, ATTEMPTS)
    memory, time = (_to_set(amount, attempts) for amount in (setting.memory, setting.time))
    if attempts == 1:
        notes.append("Its own retryStrategy may not retry a killed pod, so memory and time are only raised.")
    cores = None
    if setting.cores and not setting.cores.kept:
        # Kubernetes grants parts of a core, and refuses a request above the limit.
        cores = min(
            filter(None, (answer.cpu.recommended or asked.cpu_cores, caps.cpu_cores, template.cpu_limit))
        )
    if template.patched and (cores or memory):
        # The new pod patch replaces the one that holds the kept requests.
        cores, memory = cores or asked.cpu_cores, memory or setting.memory
    if template.path is None or template.fixed_resources:
        notes += _by_hand(template, cores, memory)
        cores = memory = None
    if time and (template.path is None or template.fixed_deadline):
        notes.append(f"Its deadline is left as it is. {format_duration(time.first)} would do.")
        time = None
    requests = [memory.at(number) for number in range(1, attempts + 1)] if memory else []
    seconds = [time.at(number) for number in range(1, attempts + 1)] if time else []
    if seconds:
        last = max(seconds[-1], template.deadline_s or _LAST_DEADLINE_S)
        seconds[-1] = int(min(last, caps.runtime_s or last))
        if not template.deadline_s:
            notes.append(f"It had no deadline, so its last attempt gets {format_duration(seconds[-1])}.")
    return _Change(template, notes, cores, requests, _limits(template, requests, answer, caps), seconds)


def _to_set(amount: Amount | None, attempts: int) -> Amount | None:
    if amount is None or amount.kept:
        return None
    return amount if attempts > 1 or (amount.requested and amount.first > amount.requested) else None


def _by_hand(template: Template, cores: float | None, memory: Amount | None) -> Iterator[str]:
    amounts = [f"cores {format_cores(cores)}"] if cores else []
    amounts += [f"memory {format_bytes(memory.first * MIB)}"] if memory else []
    if amounts:
        cause = (
            "It lies in another WorkflowTemplate, which other workflows may use"
            if template.path is None
            else "Its own podSpecPatch, pod resources or several containers decide its resources"
        )
        yield f"{cause}, so they are left as they are. By hand, ask for {', '.join(amounts)}."


def _limits(template: Template, requests: list[int], answer: TaskEstimate, caps: Caps) -> list[int]:
    """A pod could use more than its request before, up to its limit. A retry can again."""
    old = _MEBIBYTE.covering(template.memory_limit or 0)
    if not requests or (len(requests) == 1 and not old):
        return []
    roomy = _MEBIBYTE.covering(_ROOM_BELOW_LIMIT * (answer.memory.highest or 0))
    first = old if len(requests) == 1 else min(roomy, old or roomy)
    limits = [first, *(old or max(first, requests[0]) * number for number in range(2, len(requests) + 1))]
    cap = _MEBIBYTE.within(caps.memory) if caps.memory else None
    return [max(request, min(limit, cap or limit)) for request, limit in zip(requests, limits, strict=True)]


def _operations(change: _Change) -> Iterator[tuple[str, str, Any]]:
    template, path = change.template, change.template.path
    if path is None or not (change.cores or change.request_mib or change.seconds):
        return
    yield "test", f"{path.removesuffix('/inline')}/name", template.name
    if change.cores or change.request_mib:
        yield (
            "add",
            f"{path}/podSpecPatch",
            POD_PATCH_MARK + "".join(f"{line}\n" for line in _pod_patch(change)),
        )
    if change.seconds:
        deadline = _by_attempt(change.seconds)
        yield "add", f"{path}/activeDeadlineSeconds", int(deadline) if deadline.isdecimal() else deadline
    if template.attempts is None and (change.request_mib or change.seconds):
        expression = RETRY_MARK + (
            "|OOMKilled|exit code 137'" if change.request_mib or template.patched else "'"
        )
        strategy = {"limit": str(ATTEMPTS - 1), "retryPolicy": "OnFailure", "expression": expression}
        yield "add", f"{path}/retryStrategy", strategy


def _pod_patch(change: _Change) -> Iterator[str]:
    yield from ("containers:", "- name: main", "  resources:", "    requests:")
    if change.cores:
        yield f"      cpu: {Unit(0.001).covering(change.cores)}m"
    if change.request_mib:
        yield f'      memory: "{_by_attempt(change.request_mib)}Mi"'
    if change.limit_mib:
        yield from ("    limits:", f'      memory: "{_by_attempt(change.limit_mib)}Mi"')


def _by_attempt(amounts: list[int]) -> str:
    """Argo counts retries from 0. The last amount holds for all later ones."""
    earlier = amounts[: amounts.index(amounts[-1])]
    choices = "".join(f"asInt(retries) == {number} ? {amount} : " for number, amount in enumerate(earlier))
    return f"{{{{={choices}{amounts[-1]}}}}}" if earlier else str(amounts[-1])


def _as_yaml(operation: str, path: str, value: Any) -> Iterator[str]:
    yield from (f"- op: {operation}", f"  path: {json.dumps(path)}")
    if path.endswith("/podSpecPatch"):
        yield from ("  value: |", *(f"    {line}" for line in value.splitlines()))
    else:
        yield f"  value: {json.dumps(value)}"
