"""The whole run that a running workflow is the beginning of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import log
from uuid import UUID

from django.db.models.functions import Length
from msgspec.structs import replace

from tracehub.accounts.models import Workspace
from tracehub.estimates.evidence.queries import name_sets_with
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.under_way import EarlierRun, RunUnderWay, under_way
from tracehub.traces.beginnings import without_false_ends
from tracehub.traces.changes import workflow_name
from tracehub.traces.models import Trace
from tracehub.traces.name_sets import hashed_names
from tracehub.workflow.metadata_values import amount, as_numbers
from tracehub.workflow.progress import counts_instances, progress_of
from tracehub.workflow.request import as_workflow
from tracehub.workflow.types import Metadata, Workflow

_LEAST_SHARE = 0.7  # of the tasks that have begun is in the earlier run
_MOST_COMPARED = 20
_LIKE_SIZE = 0.25  # in logarithms: among runs this close, the newest counts
_FURTHEST_PACE = 5  # numbered stages that took so many times longer or shorter are another job's


def as_under_way(workspace: Workspace, plan: Workflow, asked: Query) -> RunUnderWay | None:
    """The query for a running workflow that counts its instances. `asked` is the `plan`, prepared."""
    if plan.status == "running":
        run = asked.workflow if counts_instances(asked.workflow) else None
    else:
        run = _merely_stops(workspace, plan, asked)
    if run is None:
        return None
    others = [each for each in asked.at_hand if each.run_id is None or each.run_id != run.run_id]
    earlier = _earlier_run(workspace, run, others)
    if plan.status != "running" and not (earlier and all(task.id != earlier.last_task for task in run.tasks)):
        return None
    query = under_way(run, earlier)
    query.at_hand, query.with_timeline, query.ignored_run = others, asked.with_timeline, asked.ignored_run
    return query


def _merely_stops(workspace: Workspace, plan: Workflow, asked: Query) -> Workflow | None:
    """A half-written Nextflow trace can look like one that has ended. This is such a one, as still running."""
    is_changed = asked.original_metadata not in (None, plan.metadata)
    if (
        not plan.status_inferred
        or plan.engine != "nextflow"
        or plan.exported
        or asked.ignored_run
        or is_changed
    ):
        return None
    twins = (run for run in asked.at_hand if run.run_id and run.run_id == asked.workflow.run_id)
    run = workspace.pseudonymizer.anonymize(plan, keep_tools=True) if plan.has_outcome else next(twins, None)
    if run is None or run.status != "succeeded" or run.resumed:
        return None
    if run.runtime_s is not None:
        [(_, run)], is_early = without_false_ends(workspace, [(workspace.pseudonymizer.run_key(run), run)])
        if not is_early:
            return None
    return replace(as_workflow(run), status="running")


def _earlier_run(workspace: Workspace, run: Workflow, at_hand: Sequence[Workflow]) -> EarlierRun | None:
    """One of the workspace's own, or of those that came with the plan. `run` is anonymized."""
    name = workflow_name(run.metadata)
    given = (
        EarlierRun(each, {})
        for each in sorted(at_hand, key=lambda each: -(each.start_time or 0))
        if each.full_runtime_s and each.engine == run.engine and each.run_id != run.run_id
    )
    for candidates in (_stored(workspace, run), given):
        for each in candidates:
            its_name = workflow_name(each.plan.workflow.metadata).rpartition("/")[2]
            if (not name or its_name in ("", name.rpartition("/")[2])) and _begins_with(each, run):
                return each
    return None


def _stored(workspace: Workspace, run: Workflow) -> Iterator[EarlierRun]:
    """The likeliest first."""
    traces = Trace.objects.filter(
        workspace=workspace,
        engine=run.engine,
        memory_unit=run.memory_unit,
        status="succeeded",
        resumed=False,
        quarantined=False,
        runtime_s__gt=0,
    )
    common = Counter[int]()
    if names := hashed_names(workspace.pk, run):
        common.update(each for sets in name_sets_with(names).values() for each, _ in sets)
        # As a subquery, or SQLite would walk all of the workspace's traces.
        alike = Trace.objects.filter(name_set__in=[each for each, _ in common.most_common(_MOST_COMPARED)])
        traces = traces.filter(pk__in=alike.values("pk"))
    else:
        traces = traces.filter(name_set=None, task_count__gte=len(run.tasks))
    rows = traces.order_by("-recency").values_list(
        "pk", "name_set", "metadata", "runtime_s", "fingerprint", Length("sealed_names")
    )
    elapsed = max(progress_of(task).last_end_s or 0 for task in run.tasks)

    def distance(row: tuple) -> tuple[float, ...]:
        _, name_set, metadata, runtime, *_ = row
        return (
            -common[name_set],
            _size_gap(run.metadata, as_numbers(metadata)),
            runtime < elapsed / _FURTHEST_PACE,
        )

    for pk, _, *revision in sorted(rows[: 10 * _MOST_COMPARED], key=distance)[:_MOST_COMPARED]:
        if found := _unpacked(pk, repr(revision)):
            yield found


def _size_gap(run: Metadata, other: Metadata) -> float:
    pairs = [(amount(run, key), amount(other, key)) for key in ("input_bytes", "samples")]
    return sum(abs(log(ours / its)) for ours, its in pairs if ours and its) // _LIKE_SIZE


@lru_cache(maxsize=_MOST_COMPARED)
def _unpacked(pk: UUID, _revision: str) -> EarlierRun | None:
    """A running workflow asks often. `_revision` tells when the trace has changed."""
    trace = Trace.objects.filter(pk=pk).first()
    if trace is None:
        return None
    run = trace.unpack()
    run.metadata = as_numbers(run.metadata)
    return EarlierRun(run, trace.task_names())


def _begins_with(earlier: EarlierRun, run: Workflow) -> bool:
    if not run.positional_ids:
        listed = [task for task in run.tasks if task.has_outcome or task.progress] or run.tasks
        return sum(task.id in earlier.places for task in listed) >= _LEAST_SHARE * len(listed)
    if run.job_key and (its_key := earlier.plan.workflow.job_key):
        return run.job_key == its_key and all(task.id in earlier.places for task in run.tasks)
    # Every Spark application has a `stage 0`, so the counts and the times must agree too.
    ours = theirs = 1.0
    for task in run.tasks:
        place = earlier.places.get(task.id)
        if place is None or earlier.plan.workflow.tasks[place].instances != task.instances:
            return False
        progress = progress_of(task)
        ours, theirs = ours + progress.busy_s, theirs + earlier.seconds[place][: progress.done].sum()
    return abs(log(ours / theirs)) < log(_FURTHEST_PACE)
