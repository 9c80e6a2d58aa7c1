import pytest

from tests.laws.checks import ask, share_with_tool_names


def assert_hardly_moved(alone, answer):
    pairs = [(alone, answer), *zip(alone.tasks, answer.tasks, strict=True)]
    for before, after in ((first.runtime_s, second.runtime_s) for first, second in pairs):
        assert after.p50 == pytest.approx(before.p50, rel=0.1)
        assert after.p90 - after.p10 <= 1.5 * (before.p90 - before.p10)


def test_own_runs_alone_give_a_useful_runtime(asker_with_runs, pipeline):
    runtime, truth = asker_with_runs.alone.runtime_s, pipeline.run(999).runtime_s

    assert runtime.p50 == pytest.approx(truth, rel=0.2)
    assert truth / 3 < runtime.p10 <= truth <= runtime.p90 < 3 * truth
    assert {task.evidence for task in asker_with_runs.alone.tasks} == {"own"}


def test_the_pool_and_its_snapshot_hardly_move_what_own_runs_say(asker_with_runs, pipeline):
    assert_hardly_moved(asker_with_runs.alone, ask(asker_with_runs.person, pipeline.plan()))


@pytest.mark.parametrize("slowness", [0.05, 20])
def test_nor_do_strangers_who_all_disagree(asker_with_runs, pipeline, stranger, slowness):
    for lab in range(4):
        share_with_tool_names(stranger(), *(pipeline.run(200 + 5 * lab + n, time=slowness) for n in range(5)))

    assert_hardly_moved(asker_with_runs.alone, ask(asker_with_runs.person, pipeline.plan()))
