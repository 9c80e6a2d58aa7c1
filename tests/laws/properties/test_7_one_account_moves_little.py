import pytest
from msgspec.structs import replace

from tests.laws.checks import ask, requests, share_with_tool_names
from tests.laws.pipelines import GENEROUS, with_tasks


def classes(estimate):
    return [resource.resource_class for task in estimate.tasks for resource in (task.cpu, task.memory)]


@pytest.mark.parametrize("factor", [0.001, 0.2, 5, 1000])
def test_beside_three_honest_accounts_a_fourth_moves_no_recommendation_far(asker, pipeline, stranger, factor):
    plans = [pipeline.plan(), with_tasks(pipeline.plan(), requested=None), pipeline.plan(size=2)]
    before = [ask(asker.person, plan) for plan in plans]
    # With requests to match, so that the runs are not refused as impossible.
    granted = replace(GENEROUS, memory=GENEROUS.memory * factor, runtime_s=GENEROUS.runtime_s * factor)
    false = [
        with_tasks(pipeline.run(300 + n, time=factor, memory=factor), requested=granted) for n in range(30)
    ]
    share_with_tool_names(stranger(), *false)

    for plan, honest in zip(plans, before, strict=True):
        answer = ask(asker.person, plan)

        for (label, _, was), (_, _, now) in zip(requests(plan, honest), requests(plan, answer), strict=True):
            assert (was.recommended is None) == (now.recommended is None), label
            assert not was.recommended or 0.5 <= now.recommended / was.recommended <= 2, label
        changed = [was != now for was, now in zip(classes(honest), classes(answer), strict=True)]
        assert sum(changed) < 0.05 * len(changed)
