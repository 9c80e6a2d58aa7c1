import pytest
from msgspec.structs import replace

from tests.laws.checks import ask, assert_survives, share_with_tool_names, store
from tests.laws.pipelines import GIB, Pipeline, toy_run, with_metadata
from tracehub import exports
from tracehub.workflow.outcomes import as_plan


def test_at_a_real_size_it_gets_other_labs_runtime_and_not_the_test_profiles_requests(owner, person):
    pipeline = Pipeline(1)
    real, toy = pipeline.run(1), with_metadata(toy_run(pipeline), input_bytes=GIB // 100, samples=2)
    share_with_tool_names(person("lab"), real)
    store(owner, toy)

    plan = with_metadata(as_plan(toy), input_bytes=real.metadata["input_bytes"], samples=8)
    answer = ask(owner, plan)

    assert answer.runtime_s.p50 == pytest.approx(real.runtime_s, rel=0.6)
    assert {task.memory.recommended for task in answer.tasks} == {None}
    assert answer.largest_grant is None


def test_at_a_real_size_the_test_profiles_caps_bound_no_request_and_no_retry(owner, person):
    pipeline = Pipeline(1)
    toy = with_metadata(toy_run(pipeline), input_bytes=GIB // 100, samples=2)
    store(owner, toy)
    for number in (1, 2):
        real = pipeline.run(number)
        # Only the test has the last task.
        share_with_tool_names(person(f"lab-{number}"), replace(real, tasks=real.tasks[:-1]))

    plan = with_metadata(toy, input_bytes=real.metadata["input_bytes"], samples=8)
    answer = ask(owner, plan)

    assert max(task.memory.recommended or 0 for task in answer.tasks) > 6 * GIB
    assert not any(task.memory.unbounded for task in answer.tasks)
    assert "granted" not in exports.render("nextflow", plan, answer).text


def test_its_config_covers_the_workspaces_largest_real_run(owner):
    pipeline = Pipeline(1)
    small, large = pipeline.run(1, size=0.2), pipeline.run(2, size=2)
    store(owner, small, large)

    assert_survives(large, ask(owner, replace(pipeline.plan(size=0.001), test_profile=True)))
