"""Asking a hub, and what the laws demand of its answers."""

from itertools import pairwise

import msgspec

from tests.laws.pipelines import longest_times, peaks
from tests.people import refresh
from tracehub.estimates.snapshots import switch_to
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Requested

ROUNDING = 0.995
QUANTILES = ("p10", "p50", "p90")


def ask(person, plan):
    return msgspec.convert(person.estimate(plan), Estimate)


def store(person, *runs, options=""):
    assert person.upload(*runs, options=options)["accepted"] == len(runs)


def share_with_tool_names(person, *runs):
    store(person, *runs, options="tool_names=true")


def publish_snapshot():
    """Even one that the hub would hold back for its scores: staff may publish it."""
    switch_to(refresh().snapshot)


def requests(plan, estimate):
    """For each task and resource: a label, what the plan asks for, and the answer."""
    for task, answer in zip(plan.tasks, estimate.tasks, strict=True):
        requested = task.requested or Requested()
        yield f"cores of {task.id}", requested.cpu_cores, answer.cpu
        yield f"memory of {task.id}", requested.memory, answer.memory
        yield f"time of {task.id}", requested.runtime_s, answer.runtime_s


def figures(estimate):
    """Every amount of time or memory that the answer expects, by label."""
    found = {f"runtime {name}": getattr(estimate.runtime_s, name, None) for name in QUANTILES}
    for task in estimate.tasks:
        found |= {f"{name} of {task.id}": getattr(task.runtime_s, name) for name in QUANTILES}
        found[f"memory of {task.id}"] = task.memory.expected
    return {label: value for label, value in found.items() if value is not None}


def runtimes(estimate):
    return {label: value for label, value in figures(estimate).items() if label.startswith("runtime")}


def assert_never_less(series):
    """`series` has the figures of one plan after another. A figure may be missing from some."""
    for label in set().union(*series):
        values = [each[label] for each in series if label in each]
        assert all(later >= ROUNDING * earlier for earlier, later in pairwise(values)), (label, values)


def longest_chain(plan, estimate):
    ends = {}
    for task, answer in zip(plan.tasks, estimate.tasks, strict=True):
        ends[task.id] = max((ends[parent] for parent in task.parents), default=0) + (
            answer.runtime_s.p50 or 0
        )
    return max(ends.values())


def assert_one_answer(estimate):

    for task in estimate.tasks:
        time, memory = task.runtime_s, task.memory
        if time.p50 is not None:
            assert 0 <= time.p10 <= time.p50 <= time.p90, task
            assert time.recommended is None or time.recommended >= ROUNDING * time.p90, task
        if memory.expected is not None and memory.recommended is not None:
            assert memory.recommended >= ROUNDING * memory.expected, task
        if estimate.runtime_s and time.p50 is not None:
            assert estimate.runtime_s.p50 >= ROUNDING * time.p50, task


def assert_all_kept(plan, estimate):
    for label, requested, answer in requests(plan, estimate):
        assert answer.recommended == requested, label
        assert answer.kept or requested is None, label


def assert_nothing_lowered(plan, estimate):
    """To set a request that the plan does not state is to lower it."""
    for label, requested, answer in requests(plan, estimate):
        assert answer.recommended is None if requested is None else answer.recommended >= requested, label


def assert_survives(run, estimate):
    """No first attempt of `run` would be killed. Where nothing is recommended, the pipeline's own request holds."""
    for task in estimate.tasks:
        assert (task.memory.recommended or float("inf")) >= peaks(run)[task.id], task
        assert (task.runtime_s.recommended or float("inf")) >= longest_times(run)[task.id], task
