from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from encoders.usage import second_opinion, trees
from encoders.usage.classes import UNKNOWN
from tests.usage.making import GB, HEAVY, LIGHT, ask, ask_all, chain, files_of, task, train
from tests.usage.test_the_network_predicts import running_workflows
from tracehub.workflow.types import Workflow


def job(idles, seconds, finished=3, **more):
    """Each task does a second's work. In a job that idles, it does so while it waits for its parent."""
    child = (1 / seconds, GB, seconds) if idles else (1, GB, 1)
    usages = [(1, GB, seconds), child, child]
    return chain(*usages[:finished], *[None] * (3 - finished), **more)


@pytest.fixture(scope="module")
def jobs():
    random = Random(0)
    return [job(random.random() < 0.5, random.uniform(5, 80), started_at=float(at)) for at in range(200)]


@pytest.fixture(scope="module")
def with_trees(jobs):
    with pytest.MonkeyPatch.context() as patch:
        for module in (trees, second_opinion):
            patch.setattr(module, "LEAST_EXAMPLES", 100)
        return train(jobs)[0]


def predictor_of(model):
    (learned,) = model.scopes.values()
    return learned.predictor


def test_a_small_pool_gets_no_trees(model):
    assert predictor_of(model).trees is None


@pytest.mark.parametrize(("idles", "expected"), [(True, "low"), (False, "high")])
def test_the_trees_alone_tell_a_job_whose_tasks_idle(with_trees, monkeypatch, idles, expected):
    monkeypatch.setattr(trees, "_SHARE_OF_THE_ANSWER", 1)
    assert ask(job(idles, 70, 2, status="running"), with_trees)[2].cpu.probabilities[expected] > 0.9


def test_only_the_next_tasks_of_a_running_workflow_are_put_to_the_trees(with_trees, monkeypatch):
    plans = [job(True, 20, 0), job(True, 20, 1, status="running")]
    planned, running = ask_all(plans, with_trees)
    monkeypatch.setattr(predictor_of(with_trees), "trees", None)
    planned_without, running_without = ask_all(plans, with_trees)
    assert planned == planned_without
    assert [ours == theirs for ours, theirs in zip(running, running_without, strict=True)] == [1, 0, 1]


@settings(max_examples=40)
@given(plan=running_workflows(), random=st.randoms())
def test_order_and_company_in_a_batch_change_nothing_for_the_trees(with_trees, plan, random):
    shuffled = replace(plan, tasks=random.sample(plan.tasks, len(plan.tasks)))
    again = ask_all([plan, shuffled], with_trees)[1]
    assert sorted(again, key=lambda answer: answer.id) == ask(plan, with_trees)


def test_thousands_of_finished_and_next_tasks_get_answers_in_any_order(with_trees):
    usages = [LIGHT, None, HEAVY, None]
    tasks = [task(str(at), "", usages[at % 4], 1 + at % 7) for at in range(4000)]
    forwards, backwards = (
        ask(Workflow(status="running", tasks=listed), with_trees) for listed in (tasks, tasks[::-1])
    )
    assert forwards == backwards[::-1]
    assert all(answer.cpu.resource_class for answer in forwards)


def test_a_warm_start_keeps_the_trees(with_trees, jobs):
    warm, _ = train(jobs, with_trees, warm_start=True)
    assert files_of(warm) != files_of(with_trees)
    old, new = (predictor_of(each).trees.state_dict().arrays["0"].tobytes() for each in (with_trees, warm))
    assert old == new


def test_a_resource_that_was_not_measured_keeps_the_answer_of_the_network():
    clues = np.random.default_rng(0).random((trees.LEAST_EXAMPLES, 1))
    labels = np.column_stack([np.full(len(clues), UNKNOWN), 2 * (clues[:, 0] > 0.5)])
    blended = trees.ClassTrees.fit(clues, labels).blend(np.full((1, 2, 3), 1 / 3), np.array([[0.9]]))
    assert blended[0] == pytest.approx(np.array([[2, 2, 2], [1, 1, 4]]) / 6, abs=0.01)
