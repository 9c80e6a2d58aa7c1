from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.usage.making import (
    GB,
    HEAVY,
    HIGH,
    LIGHT,
    LOW,
    MEDIUM,
    MIDDLING,
    ask,
    ask_all,
    chain,
    job,
    predictor_of,
    task,
    train,
)
from tracehub.estimates.learned.usage_columns import as_graphs
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Requested, Workflow


def changed(run, **fields):
    return replace(run, tasks=[replace(each, **fields) for each in run.tasks])


def running(random):
    run = job(random, status="running")
    return replace(
        run, tasks=[replace(each, measured=random.choice([each.measured, None])) for each in run.tasks]
    )


def test_before_a_run_it_is_sure_only_where_the_runs_agree(model):
    cores, memory, runtimes, probabilities = ask(chain(None, None, None), model)
    assert probabilities[0, 0, [LOW, HIGH]] == pytest.approx([0.5, 0.5], abs=0.3)
    assert probabilities[1, 0, MEDIUM] > 0.9
    assert (cores[1], memory[1], runtimes[1, 1]) == pytest.approx(MIDDLING, 0.25)
    assert 50 < runtimes[1, 0] < runtimes[1, 1] < runtimes[1, 2] < 200


@pytest.mark.parametrize(("first", "expected"), [(LIGHT, LOW), (HEAVY, HIGH)])
def test_a_finished_task_informs_one_beyond_the_next(model, first, expected):
    answer = ask(chain(first, None, None, status="running"), model)
    assert answer.probabilities[2].argmax(1).tolist() == [expected, expected]
    assert answer.runtime_s[2, 1] == pytest.approx(first[2], 0.5)


def test_the_trees_speak_only_for_the_next_tasks_of_a_running_workflow(model, monkeypatch):
    plans = [chain(None, None, None), chain(HEAVY, None, None, status="running")]
    with_trees = ask_all(plans, model)
    monkeypatch.setattr(predictor_of(model), "trees", {})
    moved = [
        (a.probabilities != b.probabilities).any((1, 2))
        for a, b in zip(with_trees, ask_all(plans, model), strict=True)
    ]
    assert np.array(moved).tolist() == [[0, 0, 0], [0, 1, 0]]
    assert with_trees[1].probabilities[1, 0, MEDIUM] > 0.9


@settings(max_examples=40)
@given(seed=st.integers())
def test_order_names_and_company_in_a_batch_change_nothing(model, seed):
    random = Random(seed)
    plan = running(random)
    order = random.sample(range(len(plan.tasks)), len(plan.tasks))
    shuffled = [replace(plan.tasks[at], parents=plan.tasks[at].parents[::-1]) for at in order]
    other = rename_tasks(replace(plan, tasks=shuffled), {each.id: each.id + "x" for each in plan.tasks})
    *_, again = ask_all([running(random), chain(None), other], model)
    for ours, theirs in zip(ask(plan, model), again, strict=True):
        np.testing.assert_allclose(ours[order], theirs, rtol=1e-9)
    assert again.probabilities.sum(2) == pytest.approx(1)


def test_the_order_of_thousands_of_finished_and_next_tasks_changes_nothing(model):
    tasks = [task(str(at), "", [LIGHT, None, HEAVY, None][at % 4], 1 + at % 7) for at in range(4000)]
    forwards, backwards = (
        predictor_of(model).predict(as_graphs([Graph(Workflow(tasks=listed))]))
        for listed in (tasks, tasks[::-1])
    )
    np.testing.assert_allclose(forwards.probabilities, backwards.probabilities[::-1], rtol=1e-9)


@settings(max_examples=10)
@given(seed=st.integers(), size=st.floats(1, 1e15))
def test_input_sizes_change_no_answer(model, seed, size):
    plan = running(Random(seed))
    np.testing.assert_equal(ask(changed(plan, input_bytes=[size]), model), ask(plan, model))


KNOWN = chain(None, None, None)
UNLIKE = {
    "a bare DAG": changed(KNOWN, requested=None),
    "a lone job with the same request": chain(None),
    "another engine": replace(KNOWN, engine="other"),
    "another memory unit": replace(KNOWN, memory_unit="machine_percent"),
    "far more cores": changed(KNOWN, requested=Requested(64.0)),
    "a request that no run stated": changed(KNOWN, requested=Requested(4.0, 64 * GB)),
    "far more instances": changed(KNOWN, instances=500),
    "far more tasks": Workflow(tasks=[task(str(at)) for at in range(100)]),
}


@pytest.mark.parametrize("kind", UNLIKE)
def test_a_plan_unlike_the_training_runs_gets_no_answer(model, kind):
    assert [answer is None for answer in ask_all([KNOWN, UNLIKE[kind], KNOWN], model)] == [False, True, False]


def test_what_the_runs_never_measured_is_not_predicted(runs):
    def cores_alone(each):
        return replace(each, measured=replace(each.measured, memory_peak=None, runtime_s=None))

    answer = ask(KNOWN, train([replace(run, tasks=[*map(cores_alone, run.tasks)]) for run in runs])[0])
    assert answer.probabilities[1, 0].argmax() == MEDIUM
    assert all(
        np.isnan(column).all() for column in (answer.memory, answer.runtime_s, answer.probabilities[:, 1])
    )
