import pytest
from msgspec.structs import replace

from tests.laws.checks import ask, assert_never_less, figures, runtimes, share_with_tool_names, store
from tests.laws.pipelines import Pipeline, plan_of, with_metadata, with_tasks
from tracehub.workflow.request import with_changes

PIPELINE = Pipeline(1)
FACTORS = 0.1, 1, 2, 3.9, 4.1, 10, 29, 31, 100, 1000, 10_000


def slow_test_run():
    """On toy input, and on a laptop that takes far longer for each byte than a cluster does."""
    return PIPELINE.run(1, size=0.002, samples=4, machines=0.5, time=8)


def ladder(person, run, key):
    amounts = [max(round(factor * run.metadata[key]), 1) for factor in FACTORS]
    return [ask(person, with_changes(plan_of(run), {key: amount})) for amount in amounts]


@pytest.mark.parametrize("key", ["input_bytes", "samples"])
@pytest.mark.parametrize("tested_by", ["the asker", "a stranger"])
@pytest.mark.parametrize("real_run_by", ["the asker", "a stranger"])
def test_no_figure_falls_where_real_runs_take_over(owner, person, key, tested_by, real_run_by):
    test, real = with_metadata(slow_test_run(), machine_count=1), PIPELINE.run(2, machines=8)
    for number, (run, by) in enumerate([(test, tested_by), (real, real_run_by)]):
        share_with_tool_names(owner if by == "the asker" else person(f"lab-{number}"), run)
    del test.metadata["machine_count"]

    assert_never_less([figures(answer) for answer in ladder(owner, test, key)])


def test_each_run_is_still_answered_with_its_own_runtime(owner):
    test, real = with_metadata(slow_test_run(), machine_count=1), PIPELINE.run(2, machines=8)
    store(owner, test, real)

    for run in (test, real):
        assert ask(owner, plan_of(run)).runtime_s.p50 == pytest.approx(run.runtime_s, rel=0.1)


def test_labs_that_disagree_about_small_inputs_do_not_make_a_larger_one_faster(owner, person):
    share_with_tool_names(person("small"), *(PIPELINE.run(n, size=0.1 * n, time=5) for n in (1, 2)))
    share_with_tool_names(person("large"), *(PIPELINE.run(n, size=10 * n, time=0.1) for n in (3, 4)))
    plan = with_tasks(PIPELINE.plan(), input_bytes=None)
    sizes = [round(plan.metadata["input_bytes"] * 10 ** (step / 2)) for step in range(-6, 7)]

    answers = [ask(owner, with_metadata(plan, input_bytes=size)) for size in sizes]

    assert_never_less([figures(answer) for answer in answers])
    assert runtimes(answers[-1])["runtime p50"] > 100 * runtimes(answers[0])["runtime p50"]


def test_an_answer_does_not_depend_on_what_was_asked_before(owner, person):
    """Under an alias, a tool matches only where it does like work, which a stated sample count must not decide."""
    run = PIPELINE.run(1)
    aliases = [
        replace(task, id=f"other {task.id}", parents=[], tool=f"{task.tool}_RAW") for task in run.tasks
    ]
    share_with_tool_names(person("lab"), replace(run, tasks=aliases, metadata={"samples": 8}))
    plan = replace(PIPELINE.plan(), metadata={})
    first = ask(person("other"), plan)

    ask(owner, with_changes(plan, {"samples": 100}))

    assert figures(ask(owner, plan)) == figures(first) != {}
