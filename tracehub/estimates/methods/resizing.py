"""A plan at the size that its metadata states: instance counts and inputs follow `samples` and `input_bytes`."""

from collections.abc import Callable, Sequence
from math import fsum
from typing import NamedTuple

from msgspec.structs import replace

from tracehub.estimates.methods.counterparts import Counterparts
from tracehub.estimates.methods.inputs import Graph, PastRun, Query
from tracehub.estimates.methods.pooling import QUORUM
from tracehub.estimates.methods.sizes import Role, RunSize, reads_whole_input
from tracehub.workflow.limits import MAX_INSTANCES
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.types import Task, Workflow

_DISAGREEMENT = 3
_EXACT = 1.01
_SHOWS_A_SLOPE = 1.5  # between two runs' inputs


class Example(NamedTuple):
    """The run that shows best how often each of a plan's tasks runs."""

    run: PastRun
    places: Counterparts

    @property
    def roles(self) -> list[Role] | None:
        """By the plan's tasks. With one sample every task runs once, whatever it does."""
        graph = self.run.graph
        return (
            [graph.roles[found[0]] if found else "gather" for found in self.places]
            if graph.size.samples > 1
            else None
        )


class Resized(NamedTuple):
    plan: Graph
    is_guessed: bool = False  # no run shows which tasks repeat for each sample, so all are taken to


def resized(query: Query, runs: Sequence[PastRun], example: Callable[[], Example | None]) -> Resized:
    """`runs` are the newest of the plan's workflow, which show what size its tasks were listed for."""
    plan = query.workflow
    stated_bytes, stated_samples = (amount(plan.metadata, key) for key in ("input_bytes", "samples"))
    if not (stated_bytes or stated_samples):
        return Resized(query)
    before = _listed_for(query, runs)
    samples = stated_samples or before.samples
    roles, is_guessed = None, False
    if samples > 1 and (before.samples == 1 or query.counted_samples == 1) and (found := example()):
        roles = found.roles
        if roles and "sample" in roles and before.samples > 1:
            before = RunSize(None, 1)
        elif not roles and before.samples == 1 and _has_steps_for_samples(plan):
            roles, is_guessed = list[Role](["sample"]) * len(plan.tasks), True
    # More samples are samples of the same size, unless the input is stated anew.
    unchanged = stated_bytes == before.input_bytes
    after = RunSize(
        stated_bytes * samples / before.samples if stated_bytes and unchanged else stated_bytes, samples
    )
    copied_from = max([size.samples for size in _carried_over(query, runs)], default=samples)
    if stated_bytes and samples == before.samples > copied_from:
        before = after = RunSize(stated_bytes * samples / copied_from, samples)
    if after == query.size and before in (after, (None, samples)):
        return Resized(query)
    roles = roles or _at_size(query, before, plan.tasks).roles
    tasks = [
        task if task.has_outcome else _resized(task, role, before, after, runs)
        for task, role in zip(plan.tasks, roles, strict=True)
    ]
    graph = _at_size(query, after, tasks)
    graph.roles = roles
    return Resized(graph, is_guessed)


def with_open_counts(query: Query, example: Example) -> Query:
    """A task whose count only the run will tell has as many instances as it had in the example."""
    past = example.run.graph.workflow.tasks
    tasks = [
        replace(task, instances=past[found[0]].instances) if found and not task.instances_known else task
        for task, found in zip(query.workflow.tasks, example.places, strict=True)
    ]
    counted = Query(replace(query.workflow, tasks=tasks), original_metadata=query.original_metadata)
    counted.dag, counted.fingerprint = query.dag, query.fingerprint
    return counted


def filled_in(plan: Graph, example: Example) -> Resized:
    """A bare DAG file, with as many instances as the run had for each sample."""
    size, past = example.run.graph.size, example.run.graph.workflow.tasks
    samples = amount(plan.workflow.metadata, "samples") or size.samples
    is_guessed = samples > size.samples == 1 and _has_steps_for_samples(plan.workflow)
    roles = example.roles or list[Role](["sample" if is_guessed else "gather"]) * len(example.places)
    tasks = []
    for task, found, role in zip(plan.workflow.tasks, example.places, roles, strict=True):
        count = past[found[0]].instances if found else 1
        tasks.append(
            replace(task, instances=_scaled(count, samples / size.samples if role == "sample" else 1))
        )
    stated_bytes = plan.size.input_bytes
    if stated_bytes and stated_bytes == size.input_bytes:
        stated_bytes *= samples / size.samples
    graph = _at_size(plan, RunSize(stated_bytes, samples), tasks)
    graph.roles = roles
    return Resized(graph, is_guessed)


def _has_steps_for_samples(plan: Workflow) -> bool:
    """A lone job, or a Spark stage, takes more input without running more often."""
    return len(plan.tasks) > 1 and not plan.traits.fixed_instances


def _listed_for(query: Query, runs: Sequence[PastRun]) -> RunSize:
    """The size that the plan's instance counts and per-instance inputs belong to, as far as it can be told."""
    plan, stated = query.workflow, query.size
    if query.original_metadata is not None:
        original = RunSize.of(replace(plan, metadata=query.original_metadata))
        if original.input_bytes or amount(query.original_metadata, "samples"):
            return original._replace(input_bytes=original.input_bytes or _listed_bytes(query, runs))
    same_counts = [run.graph.size for run in runs if run.fingerprint == query.fingerprint.plan]
    carried = _carried_over(query, runs)
    counted = query.counted_samples
    if stated in carried or any(size.samples == stated.samples for size in same_counts):
        samples = stated.samples
    elif same_counts:
        samples = same_counts[0].samples
    else:
        # Instances may be parts of samples, unless the runs had one for each.
        are_samples = runs and all(run.graph.counted_samples == run.metadata.get("samples") for run in runs)
        fits = (
            counted == 1
            or (stated.samples <= counted and not are_samples)
            or any(task.instances == stated.samples for task in plan.tasks)
            or _was_multiplied(plan, stated.samples, counted)
        )
        samples = stated.samples if fits else counted
    is_listed = carried or "input_bytes" in plan.derived_keys
    return RunSize(_listed_bytes(query, runs) or (stated.input_bytes if is_listed else None), samples)


def _was_multiplied(plan: Workflow, samples: float, counted: int) -> bool:
    """Whether the instances of that many samples were repeated, rather than the samples lowered."""
    lists = [task.input_bytes for task in plan.tasks if task.instances == counted and task.input_bytes]
    if counted % samples:
        return False
    if not lists:
        return "input_bytes" in plan.derived_keys  # from sizes that were then left out
    return 1 < max(len(set(sizes)) for sizes in lists) <= samples


def _carried_over(query: Query, runs: Sequence[PastRun]) -> list[RunSize]:
    """An input that repeats a run's to the byte was copied from that run, whatever else was changed."""
    stated = query.size.input_bytes
    return [run.graph.size for run in runs if stated and amount(run.metadata, "input_bytes") == stated]


def _listed_bytes(query: Query, runs: Sequence[PastRun]) -> float | None:
    """The whole input that the plan's per-instance inputs stand for, where a run shows that it is not as stated."""
    if not (summed := _summed_inputs(query.workflow)) or not (stated := query.size.input_bytes):
        return None
    pairs = [
        (size, its)
        for run in runs
        if (size := run.graph.size.input_bytes) and (its := _summed_inputs(run.graph.workflow))
    ]
    if twins := [size for size, its in pairs if its == summed]:
        return stated if stated in twins else max(twins)
    implied = max([size * summed / its for size, its in pairs], default=stated)
    shares = [size / its for size, its in pairs]
    if len(set(pairs)) >= QUORUM and max(shares) < _EXACT * min(shares):
        # Every run's input follows from its tasks' inputs, so a difference was meant, unless those were repeated.
        lists = [task.input_bytes for task in query.workflow.tasks if task.input_bytes]
        is_lowered = implied > _EXACT * stated and all(len(set(sizes)) == len(sizes) for sizes in lists)
        return implied if is_lowered or stated > _EXACT * implied else None
    return implied if stated > _DISAGREEMENT * max([implied, *(size for size, _ in pairs)]) else None


def _summed_inputs(workflow: Workflow) -> float:
    return fsum(map(_summed_input, workflow.tasks))


def _summed_input(task: Task) -> float:
    return fsum(filter(None, task.input_bytes or ()))


def _resized(task: Task, role: Role, before: RunSize, after: RunSize, runs: Sequence[PastRun]) -> Task:
    if role == "reference":
        return task
    more = after.samples / before.samples
    larger = after.input_bytes / before.input_bytes if after.input_bytes and before.input_bytes else more
    if role == "gather":
        fixed = _fixed_share(task, before, runs) if larger < 1 else 0
        count, factor = task.instances, fixed + (1 - fixed) * larger
    else:
        count, factor = _scaled(task.instances, more), larger / more
    # The list keeps its length: any number of samples is drawn from the same sizes.
    inputs = task.input_bytes and [size and size * factor for size in task.input_bytes]
    return replace(task, instances=count, input_bytes=inputs)


def _fixed_share(task: Task, size: RunSize, runs: Sequence[PastRun]) -> float:
    """Of what a gathering task reads, how much stays with less input, as a reference genome does. In doubt, all."""
    if not (read := _summed_input(task)) or not size.input_bytes:
        return 1
    seen = [
        (whole, its)
        for run in runs
        if (whole := run.graph.size.input_bytes) and not run.graph.is_test
        for past in run.graph.workflow.tasks
        if past.id == task.id and (its := _summed_input(past))
    ]
    if seen and max(seen)[0] >= _SHOWS_A_SLOPE * min(seen)[0]:
        (small, least), (large, most) = min(seen), max(seen)
        at_no_input = least - small * (most - least) / (large - small)
        return min(max(at_no_input / read, 0), 1)
    return 0 if reads_whole_input(task, size) else 1


def _scaled(instances: int, factor: float) -> int:
    return min(max(round(instances * factor), 1), MAX_INSTANCES)


def _at_size(plan: Graph, size: RunSize, tasks: list[Task]) -> Graph:
    stated = {key: value for key, value in size._asdict().items() if value}
    metadata = {
        key: value for key, value in plan.workflow.metadata.items() if key not in size._fields
    } | stated
    graph = Graph(replace(plan.workflow, metadata=metadata, tasks=tasks))
    graph.dag, graph.fingerprint = plan.dag, plan.fingerprint
    return graph
