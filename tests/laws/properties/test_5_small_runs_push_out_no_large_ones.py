import pytest

from tests.laws.checks import ask, assert_survives, share_with_tool_names
from tests.laws.pipelines import DAY, FIRST_DAY, as_dag_file, without_sizes


@pytest.mark.parametrize(("count", "sized"), [(5, True), (150, True), (150, False)])
def test_a_recommendation_covers_the_large_runs_however_many_small_ones_followed(
    asker, pipeline, stranger, count, sized
):
    large = pipeline.run(999)
    for lab, person in enumerate([asker.person] if asker.own_runs else [stranger() for _ in range(3)]):
        small = [pipeline.run(1000 * (lab + 1) + n, size=0.03) for n in range(count)]
        for number, run in enumerate(small):
            run.started_at = FIRST_DAY + 15 * DAY + 600 * number
        share_with_tool_names(person, *(small if sized else map(without_sizes, small)))

    for plan in (pipeline.plan(), without_sizes(pipeline.plan()), as_dag_file(large)):
        assert_survives(large, ask(asker.person, plan))


def test_a_plan_that_says_it_is_small_gets_less(asker_with_runs, pipeline):
    share_with_tool_names(asker_with_runs.person, *(pipeline.run(20 + n, size=0.05) for n in range(5)))

    small, large = (ask(asker_with_runs.person, pipeline.plan(size=size)) for size in (0.05, 1))

    assert_survives(pipeline.run(999, size=0.05), small)
    assert sum(task.memory.recommended for task in small.tasks) < 0.7 * sum(
        task.memory.recommended for task in large.tasks
    )
