import pytest
from msgspec.structs import replace

from tests.laws.checks import ask, assert_nothing_lowered, assert_survives, share_with_tool_names, store
from tests.laws.pipelines import (
    GENEROUS,
    GIB,
    HOUR,
    Pipeline,
    as_dag_file,
    job,
    peaks,
    plan_of,
    with_tasks,
    without_sizes,
)


def test_own_runs_of_a_like_size_cut_a_generous_request_and_keep_it_for_the_retry(asker_with_runs, pipeline):
    answer = ask(asker_with_runs.person, pipeline.plan())

    assert_survives(pipeline.run(999), answer)
    for task in answer.tasks:
        assert task.memory.recommended <= GENEROUS.memory / 2
        assert task.runtime_s.recommended <= GENEROUS.runtime_s / 2
        assert task.cpu.recommended < GENEROUS.cpu_cores
        assert not task.memory.kept
        assert task.memory.retry >= GENEROUS.memory
        assert task.runtime_s.retry >= GENEROUS.runtime_s


def test_three_labs_runs_of_the_same_tools_cut_a_newcomers_request(filled_hub, pipeline):
    answer = ask(filled_hub.askers["stranger with none"].person, pipeline.plan())

    assert_survives(pipeline.run(999), answer)
    assert {task.evidence for task in answer.tasks} == {"tool"}
    assert all(task.memory.recommended < GENEROUS.memory for task in answer.tasks)


def test_equal_requests_are_no_evidence(asker, stranger):
    for number in range(3):
        store(stranger(), job(f"tidy-{number}", seconds=300, peak=GIB))

    for plan in (plan_of(job("assemble", seconds=1, peak=1)), Pipeline(3, per_sample=2).plan()):
        assert_nothing_lowered(plan, ask(asker.person, plan))


def test_another_users_job_of_the_same_name_is_no_evidence(asker):
    store(asker.person, *(job("run.sh", n, seconds=300, peak=GIB, job_key="first user") for n in range(5)))
    same, other = (
        plan_of(job("run.sh", seconds=1, peak=1, job_key=key)) for key in ("first user", "second user")
    )

    assert_nothing_lowered(other, ask(asker.person, other))
    assert ask(asker.person, same).tasks[0].memory.recommended < GENEROUS.memory


@pytest.mark.parametrize("known_by", ["profile", "size"])
def test_a_test_run_is_no_evidence(asker, stranger, known_by):
    tried = Pipeline(4)
    for number, person in enumerate([asker.person, stranger(), stranger(), stranger()]):
        run = tried.run(number, size=0.0005, samples=2)
        share_with_tool_names(
            person, without_sizes(replace(run, test_profile=True)) if known_by == "profile" else run
        )

    for plan in (tried.plan(), without_sizes(tried.plan()), as_dag_file(tried.plan())):
        assert_nothing_lowered(plan, ask(asker.person, plan))


@pytest.mark.parametrize("size", [3, 10, 100])
def test_a_much_larger_run_is_not_killed_by_a_cut(asker, pipeline, size):
    run = pipeline.run(999, size=size)
    roomy = replace(GENEROUS, memory=2 * max(peaks(run).values()), runtime_s=200 * HOUR)

    assert_survives(run, ask(asker.person, with_tasks(plan_of(run), requested=roomy)))


def test_an_unstated_request_is_set_only_where_a_cut_would_be_allowed(asker, pipeline):
    unknown = as_dag_file(Pipeline(3, per_sample=2).plan())
    assert_nothing_lowered(unknown, ask(asker.person, unknown))

    answer = ask(asker.person, with_tasks(pipeline.plan(), requested=None))

    assert_survives(pipeline.run(999), answer)
    for task in answer.tasks:
        assert task.memory.recommended or not asker.own_runs
        assert task.memory.recommended is None or task.memory.retry >= GENEROUS.memory
        assert task.runtime_s.recommended is None or task.runtime_s.retry >= GENEROUS.runtime_s


@pytest.mark.parametrize("growth", [2, 5, 20])
def test_where_the_plan_asks_for_more_than_the_runs_did_the_need_grew_too(asker, pipeline, growth):
    more = replace(GENEROUS, memory=growth * GENEROUS.memory)

    answer = ask(asker.person, with_tasks(without_sizes(pipeline.plan()), requested=more))

    assert_survives(pipeline.run(999, memory=growth), answer)
