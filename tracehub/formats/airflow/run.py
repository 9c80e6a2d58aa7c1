"""A DAG run as a workflow, whether it comes from an export or from the scheduler's database."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct
from msgspec.structs import replace

from tracehub.formats.attempts import Attempt, build_task, earliest, elapsed, last_end
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.limits import MAX_EDGES
from tracehub.workflow.types import NO_REQUEST, Outcome, Requested, Status, Task, Workflow

ENGINE = "airflow"
FAILED = frozenset({"failed", "upstream_failed"})
NOT_RUN = frozenset({"skipped", "removed", "upstream_failed"})
ENDED = FAILED | NOT_RUN | {"success"}
_STATUSES: dict[str, Status] = {"success": "succeeded", "failed": "failed"}
# A pause this long may be the wait for a person, who cleared a task or marked the run.
_LONGEST_PAUSE_S = 3600
_CLOCK_SLACK_S = 60


class AttemptUsage(Struct, frozen=True):
    """What the plugin measured of one attempt, over all the processes that worked on it."""

    working_s: float
    cpu_s: float
    memory_peak: float
    sampled: bool = False


class Try(Struct, kw_only=True, gc=False):
    """One attempt at a task instance. Times are Unix seconds."""

    task_id: str
    instance: tuple  # tells apart the instances of a mapped task, and the passes of a loop
    number: int = 1
    state: str = ""
    start: float | None = None
    end: float | None = None
    requested: Requested = NO_REQUEST
    memory_granted: float | None = None
    usage: AttemptUsage | None = None


class TaskDefinition(Struct, frozen=True):
    """A task as its DAG defines it."""

    children: Sequence[str] = ()
    requested: Requested = NO_REQUEST


class Run(Struct, kw_only=True):
    dag_id: str
    run_id: str
    state: str = ""  # empty where only its task instances are known
    start: float | None = None
    end: float | None = None


def as_plan(dag_id: str | None, nodes: Mapping[str, TaskDefinition]) -> Workflow:
    parents = parents_among(nodes, set(nodes))
    requests = {name: node.requested for name, node in nodes.items() if node.requested != NO_REQUEST}
    # Any task may be mapped, or lie in a mapped group: few exports say so, and none says how often.
    tasks = [
        Task(name, parents[name], requested=requests.get(name), instances_known=False) for name in parents
    ]
    return Workflow(engine=ENGINE, status="planned", job_key=dag_id, tasks=tasks)


def as_trace(run: Run, tries: Iterable[Try], nodes: Mapping[str, TaskDefinition] | None) -> Workflow:
    """`nodes` is `None` where the DAG is unknown."""
    by_task: dict[str, dict[tuple, list[Try]]] = defaultdict(lambda: defaultdict(list))
    for each in sorted(tries, key=lambda each: (each.instance, each.number)):
        by_task[each.task_id][each.instance].append(each)
    instances = {name: list(histories.values()) for name, histories in sorted(by_task.items())}
    states = {name: {history[-1].state for history in each} for name, each in instances.items()}
    status = _status(run, states, nodes)
    # In a run under way, a task with no outcome would be one to wait for.
    dropped = NOT_RUN if status == "running" else {"removed"}
    kept = {name for name in instances if not states[name] <= dropped}
    parents = parents_among(nodes or {}, kept)
    attempts = {
        name: _attempts(
            instances[name],
            (nodes or {}).get(name, TaskDefinition()),
            status != "running" or states[name] <= ENDED,
        )
        for name in parents | instances
        if name in kept
    }
    ended = [attempt for each in attempts.values() for attempt in each if attempt.outcome]
    first = earliest(attempt.start for attempt in ended)
    origin = earliest([run.start, first])
    workflow = Workflow(
        engine=ENGINE,
        run_id=f"{run.dag_id}/{run.run_id}",
        job_key=run.dag_id,
        status=status,
        status_inferred=not run.state,
        started_at=origin,
        # Clearing a task starts its run anew, and leaves the other tasks as they were.
        resumed=(elapsed(first, run.start) or 0) > _CLOCK_SLACK_S,
        edges_known=nodes is not None,
        sampled_peaks=any(
            each.usage.sampled for task in instances.values() for one in task for each in one if each.usage
        ),
        tasks=[
            replace(build_task(name, each, origin), parents=parents.get(name, []))
            for name, each in attempts.items()
        ],
    )
    if status != "running" and ended:
        workflow.runtime_s = _runtime(run, ended)
    return workflow


def parents_among(nodes: Mapping[str, TaskDefinition], kept: set[str]) -> dict[str, list[str]]:
    """Each node's parents, by depth and name, looking past those that are not kept. Raises `InvalidWorkflow`."""
    direct: dict[str, list[str]] = {name: [] for name in nodes}
    for name, node in nodes.items():
        for child in node.children:
            if child in direct:
                direct[child].append(name)
    parents: dict[str, list[str]] = {}
    depths: dict[str, int] = {}
    edges = 0
    try:
        for name in TopologicalSorter(direct).static_order():
            reached = [far for near in direct[name] for far in ([near] if near in kept else parents[near])]
            if (edges := edges + len(reached)) > MAX_EDGES:
                raise InvalidWorkflow(f"more than the limit of {MAX_EDGES:,} edges")
            parents[name] = sorted(set(reached))
            depths[name] = 1 + max((depths[parent] for parent in parents[name]), default=0)
    except CycleError:
        raise InvalidWorkflow("the tasks form a cycle") from None
    return {name: parents[name] for name in sorted(parents, key=lambda name: (depths[name], name))}


def _status(run: Run, states: Mapping[str, set[str]], nodes: Mapping[str, TaskDefinition] | None) -> Status:
    if run.state:
        return _STATUSES.get(run.state, "running")
    if not all(each <= ENDED for each in states.values()):
        return "running"
    # Airflow judges a run by its leaves.
    leaves = [
        each for name, each in states.items() if not (nodes and nodes.get(name, TaskDefinition()).children)
    ]
    return "failed" if any(each & FAILED for each in leaves) else "succeeded"


def _attempts(instances: list[list[Try]], node: TaskDefinition, with_outcomes: bool) -> list[Attempt]:
    ran = [history for history in instances if history[-1].state not in ("skipped", "removed")]
    return [
        _attempt(each, number, node.requested.runtime_s, with_outcomes)
        for number, history in enumerate(ran or instances[:1])
        for each in history
    ]


def _attempt(each: Try, instance: int, timeout_s: float | None, with_outcome: bool) -> Attempt:
    attempt = Attempt(instance=instance, requested=replace(each.requested, runtime_s=timeout_s))
    runtime_s = elapsed(each.start, each.end)
    if not with_outcome or runtime_s is None or not (outcome := _outcome(each, runtime_s, timeout_s)):
        return attempt
    attempt.start, attempt.end, attempt.runtime_s, attempt.outcome = each.start, each.end, runtime_s, outcome
    attempt.memory_granted = each.memory_granted
    if usage := each.usage:
        # A deferred or rescheduled task needs its cores only while it works.
        attempt.cpu_mean_cores = round(usage.cpu_s / usage.working_s, 3) if usage.working_s > 0 else None
        attempt.memory_peak = usage.memory_peak
    return attempt


def _outcome(each: Try, runtime_s: float, timeout_s: float | None) -> Outcome | None:
    if each.number == 0:  # a person marked it, and it never started
        return None
    if each.state == "success":
        return "succeeded"
    if each.state in ("failed", "up_for_retry"):
        return "timeout" if timeout_s and runtime_s >= timeout_s else "failed"
    return None


def _runtime(run: Run, ended: list[Attempt]) -> float | None:
    last = last_end(ended)
    if run.state:
        return elapsed(run.start, run.end) if (elapsed(last, run.end) or 0) <= _LONGEST_PAUSE_S else None
    first = earliest(attempt.start for attempt in ended)
    return elapsed(first, last) if _longest_pause(ended) <= _LONGEST_PAUSE_S else None


def _longest_pause(attempts: Iterable[Attempt]) -> float:
    spans = sorted((each.start, each.end) for each in attempts if each.start and each.end)
    longest, busy_until = 0.0, spans[0][0] if spans else 0.0
    for start, end in spans:
        longest, busy_until = max(longest, start - busy_until), max(busy_until, end)
    return longest
