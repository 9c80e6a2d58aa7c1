"""A run's nodes as attempts. A node's name holds its loop's item, so only step names and numbers are taken from it."""

import re
from collections import defaultdict
from typing import NamedTuple

from tracehub.formats import tables
from tracehub.formats.argo.manifest import Manifest, Node
from tracehub.formats.argo.metrics import Metrics
from tracehub.formats.argo.outline import TemplateGraph, joined
from tracehub.formats.argo.pods import Pod
from tracehub.formats.attempts import Attempt
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Outcome

_WORK = ("Pod", "HTTP", "Plugin", "Suspend")  # the other types are structure
_FAILED = ("Failed", "Error")
# After its boundary's name: `[0].step(3:item)` in steps, and `.task(3:item)` in a DAG.
_STEP = re.compile(r"(?:\[\d+\])?\.([^.(\[]+)(?:\((\d{1,9}):)?")
_ENDING = re.compile(r"(?:\.(onExit|hooks\.[\w-]+))?(?:\((\d{1,9})\))?\Z")
_LONGEST_ENDING = 300
_is_top_level = re.compile(rf"(?:\(\d+\))?{_ENDING.pattern}").match
_is_last_step = re.compile(rf"(?:\(\d+:[^()]*\))?{_ENDING.pattern}").match
_is_killed = re.compile(r"(?<!wait: )(?<!init: )OOMKilled").search
_is_late = re.compile(r"longer than the specified deadline|exceeded its deadline|\Atimeout\Z").search
_LONGEST_POD_PREFIX = 242


class _Place(NamedTuple):
    path: str
    instance: int  # equal for the attempts at one piece of work, also where a whole DAG is retried
    retries: int
    item: int = 0  # its number in a loop


class Nodes:
    def __init__(
        self,
        nodes: dict[str, Node],
        manifest: Manifest,
        outline: TemplateGraph,
        metrics: Metrics,
        start: float | None,
    ) -> None:
        self.attempts: dict[str, list[Attempt]] = defaultdict(list)  # by task, in order
        self.skipped: set[str] = set()  # paths
        self.omitted: set[str] = set()  # paths whose `depends` is not met
        self.retrying: set[str] = set()
        self.reuses_results = self.has_unknown_requests = False
        self.pods = self.measured_pods = 0
        self._nodes, self._meta, self._outline, self._metrics = nodes, manifest.metadata, outline, metrics
        self._instances: dict[tuple, int] = {}
        self._places: dict[str, _Place] = {}
        shortest = min((node.name for node in nodes.values()), key=len)
        self._root = self._meta.name if self._meta.name and shortest.startswith(self._meta.name) else shortest
        # A name extends its boundary's, so shorter names come first.
        for key, node in sorted(nodes.items(), key=lambda pair: len(pair[1].name)):
            self._places[key] = self._place(node)
        numbers: dict[str, dict[int, int]] = defaultdict(dict)
        starts = {key: moment(node.started_at) for key, node in nodes.items()}
        for key in sorted(nodes, key=lambda key: (starts[key] or float("inf"), self._places[key][2:], key)):
            node, place = nodes[key], self._places[key]
            is_memoized = bool(node.memoization_status and node.memoization_status.hit)
            self.reuses_results |= is_memoized or node.message.startswith("original pod: ")
            task = place.path or outline.root
            if node.phase == "Skipped":
                self.skipped.add(place.path)
            elif node.phase == "Omitted":
                self.omitted.add(place.path)
            elif node.type == "Retry" and node.phase not in ("Succeeded", *_FAILED):
                self.retrying.add(task)
            elif node.type in _WORK:
                attempt = self._attempt(key, task, starts[key], is_memoized)
                attempt.instance = numbers[task].setdefault(place.instance, len(numbers[task]))
                # `argo retry` starts the clock anew, and keeps the nodes that had succeeded.
                if is_memoized or (start and attempt.end and attempt.end < start):
                    attempt.cached = self.reuses_results = True
                self.attempts[task].append(attempt)

    def _place(self, node: Node) -> _Place:
        above = self._places.get(node.boundary_id)
        boundary = self._nodes[node.boundary_id].name if above else self._root
        if (node.boundary_id and not above) or not node.name.startswith(boundary):
            raise InvalidWorkflow(
                "a node lies in one that is missing: is the file cut?", field="status.nodes"
            )
        name, item, rest = "", None, node.name[len(boundary) :]
        if above or not _is_top_level(rest):
            step = _STEP.match(rest)
            name, item, rest = (step[1], step[2], rest[step.end(1) :]) if step else ("", None, "")
            if not above and not _is_last_step(rest):
                raise InvalidWorkflow("a nested step's node has no boundaryID", field="status.nodes")
        above = above or _Place("", 0, 0)
        ending = _ENDING.search(rest[-_LONGEST_ENDING:])
        hook, retries = ending.groups("") if ending else ("", "")
        path = joined(joined(above.path, name), hook)
        instance = self._instances.setdefault((above.instance, name, item, hook), len(self._instances) + 1)
        return _Place(
            self._outline.recursions.get(path, path), instance, int(retries or 0), int(item or above.item)
        )

    def _attempt(self, key: str, task: str, start: float | None, is_memoized: bool) -> Attempt:
        node, outline = self._nodes[key], self._outline
        pod = Pod()
        if template := outline.definitions.get(task):
            inputs = outline.parameters.named(node.inputs, {}) if outline.pods.takes_inputs(template) else {}
            pod = outline.pods.of(template, inputs, self._places[key].retries)
        self.has_unknown_requests |= not pod.is_known
        attempt = Attempt(requested=pod.requested, memory_granted=pod.memory_limit, start=start)
        end = moment(node.finished_at)
        if start and end and start <= end and not is_memoized:
            if node.type == "Pod" and pod.containers:
                usage = self._metrics.usage(
                    self._pod_names(key), self._meta.namespace, pod.containers, start, end
                )
                self.pods += 1
                self.measured_pods += usage.memory is not None
                start, attempt.cpu_mean_cores, attempt.memory_peak = usage
            attempt.start, attempt.end, attempt.runtime_s = start, end, round(end - start, 3)
        attempt.outcome = _outcome(node, attempt)
        attempt.execution_id = f"{self._meta.uid}/{key}/{moment(node.started_at)}"
        return attempt

    def _pod_names(self, key: str) -> set[str]:
        """The node's id, as before Argo 3.4, or that with the template's name before its hash."""
        node, workflow = self._nodes[key], self._meta.name
        template = node.template_ref.template if node.template_ref else node.template_name
        prefix = f"{workflow}-{template}" if template else workflow
        return {key, f"{prefix[:_LONGEST_POD_PREFIX]}{key.removeprefix(workflow)}"}


def moment(text: str | None) -> float | None:
    # Go's zero time stands for none.
    if not text or text.startswith("0001-"):
        return None
    try:
        return tables.moment(text)
    except ValueError:
        raise InvalidWorkflow("a time is not in ISO 8601", field="status") from None


def _outcome(node: Node, attempt: Attempt) -> Outcome | None:
    if node.phase not in _FAILED:
        return "succeeded" if node.phase == "Succeeded" else None
    if _is_killed(node.message):
        return "out_of_memory"
    # The whole workflow's deadline gives the same message, and says nothing of this step's.
    limit = attempt.requested.runtime_s
    is_early = limit and attempt.runtime_s is not None and attempt.runtime_s < 0.9 * limit
    return "timeout" if _is_late(node.message) and not is_early else "failed"
