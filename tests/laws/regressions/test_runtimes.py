"""Answers that contradicted each other or common sense: laws 1 to 3."""

import pytest
from msgspec.structs import replace

from tests.laws.checks import ask, assert_never_less, assert_one_answer, publish_snapshot, runtimes, store
from tests.laws.pipelines import (
    GENEROUS,
    GIB,
    HOUR,
    Pipeline,
    job,
    longest_times,
    plan_of,
    with_metadata,
    with_tasks,
    without_sizes,
)
from tracehub.demo.simulator import simulate
from tracehub.workflow.types import Requested


def small_pool(person, count):
    """Pipelines of every length, from seconds to days."""
    store(
        person("pool"),
        *(Pipeline(10 + n, per_sample=2 + n).run(time=5.0 ** (n % 6 - 3)) for n in range(count)),
    )


def test_a_newcomer_to_the_demo_is_never_told_that_more_input_or_fewer_machines_are_quicker(owner, outsider):
    runs = list(simulate(300, 1))
    store(owner, *runs)
    publish_snapshot()
    kinds = {
        run.metadata["workflow"]: run for run in runs if {"workflow", "input_bytes"} <= run.metadata.keys()
    }

    for run in kinds.values():
        plan = with_tasks(plan_of(run), input_bytes=None)
        by_size = [
            ask(outsider, with_metadata(plan, input_bytes=size * GIB)) for size in (20, 100, 500, 2000)
        ]
        by_machines = [ask(outsider, with_metadata(plan, machine_count=count)) for count in (200, 16, 4, 1)]

        assert_never_less(list(map(runtimes, by_size)))
        assert_never_less(list(map(runtimes, by_machines)))
    assert kinds


def test_many_times_the_instances_of_an_own_run_take_longer_than_it_did(owner, person):
    run = without_sizes(Pipeline(1).run())
    store(owner, run)
    small_pool(person, 9)
    publish_snapshot()

    def median(times):
        tasks = [replace(task, instances=task.instances * times) for task in plan_of(run).tasks]
        return ask(owner, replace(plan_of(run), tasks=tasks)).runtime_s.p50

    assert 1.5 * run.runtime_s < median(3) < median(50) / 5


def test_a_thousand_machines_do_not_shorten_a_stages_one_task(owner):
    run = Pipeline(1, engine="spark").run(time=0.02)
    store(owner, run)

    answer = ask(owner, with_metadata(plan_of(run), machine_count=1000))

    assert 0.95 * max(longest_times(run).values()) <= answer.runtime_s.p50 <= 1.05 * run.runtime_s


def test_a_job_on_fewer_machines_than_ever_has_one_runtime_and_a_limit_above_it(owner):
    counts = (8, 8, 16, 16, 32, 32)
    asked = replace(GENEROUS, runtime_s=4 * HOUR)
    runs = [
        job("flow", n, seconds=(57_600 + 100 * n) / count, peak=GIB, requested=asked, machine_count=count)
        for n, count in enumerate(counts)
    ]
    store(owner, *runs)

    answer = ask(owner, with_metadata(plan_of(runs[0]), machine_count=2))

    assert answer.runtime_s.p50 > 2 * runs[0].runtime_s
    assert answer.tasks[0].runtime_s.p50 == pytest.approx(answer.runtime_s.p50, rel=0.01)
    assert answer.tasks[0].runtime_s.recommended >= answer.runtime_s.p90
    assert not any("gains nothing" in warning for warning in answer.warnings)


def test_a_hundred_times_the_input_is_recommended_at_least_its_expected_memory(owner):
    run = job("sort", seconds=600, peak=12 * GIB, requested=Requested(memory=16 * GIB), input_bytes=GIB)
    store(owner, run)

    (task,) = ask(owner, with_metadata(plan_of(run), input_bytes=100 * GIB)).tasks

    assert task.memory.recommended >= task.memory.expected >= 12 * GIB


def test_a_small_and_a_large_run_give_no_limit_below_the_time_that_a_task_may_take(owner):
    small, large = without_sizes(Pipeline(1).run(0, size=0.005, samples=2)), Pipeline(1).run(1, samples=20)
    store(owner, small, large)

    answer = ask(owner, plan_of(small))

    assert_one_answer(answer)
    assert all(task.runtime_s.p90 and task.runtime_s.recommended for task in answer.tasks)


def test_one_process_of_eight_does_not_give_the_jobs_memory(owner):
    run = job("ranks", seconds=HOUR, peak=2 * GIB, process_count=8)
    store(owner, run)

    (task,) = ask(owner, plan_of(run)).tasks

    assert task.memory.expected is None or task.memory.expected >= 8 * 2 * GIB
    assert task.memory.recommended >= 8 * 2 * GIB


def test_a_snapshot_of_nine_traces_does_not_widen_what_an_own_run_says(owner, person):
    run = without_sizes(Pipeline(1).run(time=3))
    store(owner, run)
    before = ask(owner, plan_of(run)).runtime_s
    small_pool(person, 6)
    for number in (1, 2):
        store(person(f"tester-{number}"), without_sizes(Pipeline(1).run(number, time=0.002)))
    publish_snapshot()

    after = ask(owner, plan_of(run)).runtime_s

    assert after.p50 == pytest.approx(run.runtime_s, rel=0.1)
    assert after.p90 - after.p10 <= 1.5 * (before.p90 - before.p10)
