"""A plan's runtime on other numbers of executors, and the fewest that lose no time."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from math import ceil, inf

from msgspec.structs import astuple, replace

from tracehub.estimates.methods.executors.runs import ExecutorRun
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.outlook import Outlook, outlook_for
from tracehub.estimates.methods.totals import reconcile
from tracehub.workflow.estimate import Estimate, Quantiles
from tracehub.workflow.metadata_values import amount, amount_fault
from tracehub.workflow.types import Metadata, Workflow

COUNT_KEY = "executors"
_NO_SLOWER = 1.02  # times the tasks' part of the runtime


def with_stated_count(plan: Workflow) -> Metadata:
    """The plan's metadata, with the cores of the executors that it states, or that its cluster's memory holds."""
    metadata, executors = dict(plan.metadata), plan.executors
    if not (executors and (cores := executors.cores)):
        return plan.metadata
    if not amount_fault("machine_count", metadata.get(COUNT_KEY)):
        metadata["cluster_cores"] = ceil(float(metadata.pop(COUNT_KEY)) * cores)
    if (memory := amount(metadata, "cluster_memory")) and executors.total_memory:
        held = ceil(max(memory // executors.total_memory, 1) * cores)
        metadata["cluster_cores"] = int(min(held, amount(metadata, "cluster_cores") or held))
    return metadata


def planned_count(query: Query, outlook: Outlook, cores: float) -> int:
    """The executors that the plan's cluster holds."""
    total = amount(query.workflow.metadata, "cluster_cores") or inf
    if placement := outlook.placement:
        total = placement.cluster.setting(outlook.work, outlook.runtime.metadata).capacity.cores
    if total == inf:
        return query.workflow.executors.count if query.workflow.executors else 1
    return max(int(round(total / cores, 6)), 1)


def fewest_cores(query: Query, runs: Sequence[ExecutorRun], most: int) -> tuple[int, int] | None:
    """On which the schedule is no slower than on the `most`: for the tasks as listed, and for the largest run."""
    # At the size that its tasks were listed for. More input makes more tasks, rather than longer ones.
    sizes = {key: value for key, value in (query.original_metadata or {}).items() if key == "input_bytes"}
    outlook = outlook_for(_under(query, query.workflow.metadata | sizes), by_schedule=True)
    if (placement := outlook.placement) is None or (schedule := outlook.runtime.schedule) is None:
        return None
    setting = placement.cluster.setting(outlook.work, outlook.runtime.metadata)

    def seconds(cores: int) -> float:
        return schedule.runtime(setting._replace(capacity=setting.capacity._replace(cores=cores)))

    allowed = _NO_SLOWER * seconds(most)
    needed = first_that(lambda cores: seconds(cores) <= allowed, 1, most)
    instances = sum(task.instances for task in query.workflow.tasks)
    growth = max(
        min(run.most_growth for run in runs if run.is_same_plan),
        *[sum(task.instances for task in run.tasks) / instances for run in runs],
    )
    return needed, min(ceil(needed * growth), most)


def first_that(holds: Callable[[int], bool], least: int, most: int) -> int:
    """`most` if none before it does."""
    return least + bisect_left(range(least, most), True, key=holds)


def runtimes_by_count(
    query: Query, outlook: Outlook, estimate: Estimate, cores: float, planned: int, others: set[int]
) -> dict[int, Quantiles]:
    """What an estimate for each count would give. Ascending."""
    if not (whole := estimate.runtime_s):
        return {}
    runtimes, metadata = {planned: whole}, query.workflow.metadata
    if outlook.placement is None:
        return runtimes
    if metadata.get("machine_count") != outlook.placement.cluster.metadata.get("machine_count"):
        metadata = {key: value for key, value in metadata.items() if key != "machine_count"}
    is_one_instance = sum(task.instances for task in query.workflow.tasks) == 1
    for count in others - {planned}:
        other = _under(query, metadata | {"cluster_cores": ceil(count * cores)})
        if is_one_instance or not (found := outlook_for(other, by_schedule=True).runtime.distribution):
            runtimes[count] = whole
            continue
        reconcile(
            query,
            changed := replace(estimate, runtime_s=Quantiles(*found.seconds)),
            [False] * len(estimate.tasks),
        )
        bound = max if count < planned else min
        runtimes[count] = Quantiles(*map(bound, astuple(changed.runtime_s or whole), astuple(whole)))
    return dict(sorted(runtimes.items()))


def _under(query: Query, metadata: Metadata) -> Query:
    plan = replace(query.workflow, metadata=metadata)
    changed = Query(plan, query.evidence, original_metadata=query.original_metadata)
    changed.dag, changed.fingerprint = query.dag, query.fingerprint
    return changed
