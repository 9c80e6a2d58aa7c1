import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.usage.making import HEAVY, LIGHT, MIDDLING, ask, ask_all, chain, own, scaled, task
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Workflow


@st.composite
def running_workflows(draw):
    tasks = []
    for number in range(draw(st.integers(1, 8))):
        parents = (
            draw(st.sets(st.sampled_from([earlier.id for earlier in tasks]), max_size=3)) if tasks else []
        )
        usage = draw(st.sampled_from([None, None, LIGHT, HEAVY]))
        tasks.append(task(f"n{number}", " ".join(sorted(parents)), usage, draw(st.integers(1, 3))))
    return Workflow(status="running", tasks=tasks)


def test_before_a_run_it_is_sure_only_where_the_runs_agree(model):
    first, middle, _ = ask(chain(None, None, None), model)
    assert 0.25 < first.cpu.probabilities["low"] < 0.75
    assert 0.25 < first.cpu.probabilities["high"] < 0.75
    assert middle.cpu.probabilities["medium"] > 0.9
    assert (middle.cpu.expected, middle.memory.expected, middle.runtime_s.p50) == pytest.approx(
        MIDDLING, 0.15
    )
    assert 70 < middle.runtime_s.p10 < middle.runtime_s.p50 < middle.runtime_s.p90 < 140


@pytest.mark.parametrize(("first", "expected"), [(LIGHT, "low"), (HEAVY, "high")])
def test_a_finished_task_informs_one_beyond_the_next(model, first, expected):
    last = ask(chain(first, None, None, status="running"), model)[-1]
    assert last.cpu.resource_class == last.memory.resource_class == expected
    assert last.runtime_s.p50 == pytest.approx(first[2], 0.4)


@settings(max_examples=40)
@given(plan=running_workflows(), random=st.randoms(), with_runs=st.booleans())
def test_order_names_and_company_in_a_batch_change_nothing(model, plan, random, with_runs):
    runs = [
        Workflow(
            tasks=[
                task(
                    each.id, " ".join(each.parents), scaled(MIDDLING, random.uniform(0.1, 9)), each.instances
                )
                for each in plan.tasks
            ]
        )
        for _ in range(3 * with_runs)
    ]
    evidence, names = own(*runs, by_name=False), {each.id: each.id + "x" for each in plan.tasks}
    shuffled = [
        replace(each, parents=each.parents[::-1]) for each in random.sample(plan.tasks, len(plan.tasks))
    ]
    other = rename_tasks(replace(plan, tasks=shuffled), names)
    again = ask_all([plan, other], model, evidence)[1]
    expected = {answer.id: replace(answer, id=names[answer.id]) for answer in ask(plan, model, evidence)}
    assert {answer.id[:-1]: answer for answer in again} == expected
    assert all(sum(answer.cpu.probabilities.values()) == pytest.approx(1) for answer in again)


@pytest.mark.parametrize("parent_of", [lambda number: number - 1, lambda number: 0], ids=["chain", "fan"])
def test_five_thousand_tasks_get_answers_within_what_was_seen(model, parent_of):
    tasks = [task(str(number), str(parent_of(number)) if number else "", LIGHT) for number in range(5000)]
    plan = Workflow(tasks=tasks)
    assert all(1 < answer.runtime_s.p50 < 10_000 for answer in ask(plan, model))
    assert {answer.runtime_s.p50 for answer in ask(plan, model, own(plan, by_name=False))} == {10}
