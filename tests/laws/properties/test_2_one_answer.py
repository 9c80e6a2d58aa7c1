import random

import pytest

from tests.laws.checks import QUANTILES, ask, assert_one_answer, store
from tests.laws.pipelines import (
    GIB,
    Pipeline,
    as_dag_file,
    job,
    plan_of,
    with_metadata,
    with_tasks,
    without_sizes,
)
from tracehub.workflow.types import Requested

TIGHT = Requested(cpu_cores=1, memory=GIB, runtime_s=120)


def test_limits_cover_what_is_expected_and_a_workflow_outlasts_its_tasks(asker, pipeline):
    draw = random.Random(5)
    for _ in range(20):
        plan = draw.choice([pipeline, pipeline, Pipeline(2)]).plan(
            size=10 ** draw.uniform(-2, 2.5),
            samples=draw.choice([1, 8, 20]),
            machines=draw.choice([1, 2, 64]),
        )
        change = draw.choice([lambda plan: plan, without_sizes, as_dag_file])

        assert_one_answer(ask(asker.person, change(plan)))


def test_a_request_that_is_too_tight_is_raised(asker_with_runs, pipeline):
    answer = ask(asker_with_runs.person, with_tasks(pipeline.plan(), requested=TIGHT))

    assert_one_answer(answer)
    assert all(task.runtime_s.p90 and task.memory.expected for task in answer.tasks)


def test_a_workflow_of_one_task_and_its_task_have_one_runtime(asker):
    draw = random.Random(6)
    runs = [
        job("solve", n, seconds=draw.uniform(3000, 4000), peak=GIB, input_bytes=GIB, machine_count=1)
        for n in range(asker.own_runs)
    ]
    if runs:
        store(asker.person, *runs)
    plan = plan_of(job("solve", seconds=1, peak=1, input_bytes=GIB, machine_count=1))

    for changes in ({}, {"input_bytes": 30 * GIB}, {"input_bytes": GIB / 5}, {"machine_count": 4}):
        answer = ask(asker.person, with_metadata(plan, **changes))

        assert answer.runtime_s or not runs
        for name in QUANTILES:
            whole, task = getattr(answer.runtime_s, name, None), getattr(answer.tasks[0].runtime_s, name)
            assert whole == (task and pytest.approx(task, rel=0.01)), (changes, name)
