from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.runtime.making import ask, ask_all, chain, job, jobs, train
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.runtime.recipe import Recipe
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Task, Workflow


def test_unseen_plans_are_answered_closely_and_with_honest_intervals(model):
    later = jobs(300, seed=1)
    pairs = list(zip(ask_all(later, model), later, strict=True))
    assert np.median([abs(each.runtime_s.p50 / run.runtime_s - 1) for each, run in pairs]) < 0.16
    assert (
        0.7
        < np.mean([each.runtime_s.p10 <= run.runtime_s <= each.runtime_s.p90 for each, run in pairs])
        < 0.92
    )
    assert all(each.cluster for each, _ in pairs)
    assert np.mean([each.novel for each, _ in pairs]) < 0.03


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10**6))
def test_an_estimate_ignores_task_order_and_names(model, seed):
    random = Random(seed)
    plan = job(random)
    other = rename_tasks(plan, {task.id: str(random.random()) for task in plan.tasks})
    random.shuffle(other.tasks)
    assert replace(ask(other, model), tasks=[]) == replace(ask(plan, model), tasks=[])


def test_a_batch_is_answered_like_its_plans_one_by_one(model):
    plans = jobs(40, seed=2)
    together = [each.runtime_s.p50 for each in ask_all(plans, model)]
    assert together == pytest.approx([ask(plan, model).runtime_s.p50 for plan in plans], rel=2e-3)


@pytest.mark.parametrize(
    "plan",
    [
        chain(length=5000, engine="batch"),
        chain(instances=10_000_000, engine="batch"),
        Workflow(engine="batch", tasks=[Task("0"), *[Task(str(leaf), ["0"]) for leaf in range(1, 5001)]]),
    ],
    ids=["long", "heavy", "wide"],
)
def test_an_outsized_plan_is_novel_and_its_answer_bounded(model, history, plan):
    estimate = ask(plan, model)
    assert estimate.novel
    assert "unlike" in estimate.basis
    assert estimate.runtime_s.p50 <= 1.001 * max(run.runtime_s for run in history)
    assert not estimate.cluster.member


def test_another_engine_gets_the_nearest_cluster_but_no_number(model):
    estimate = ask(chain(engine="other"), model)
    assert (estimate.runtime_s, estimate.novel, estimate.cluster.member) == (None, True, False)


def test_another_memory_unit_gets_no_cluster(model):
    assert ask(replace(chain(engine="batch"), memory_unit="machine_percent"), model).cluster is None


def test_a_private_run_outweighs_the_model(model):
    run = replace(jobs(1, seed=3)[0], runtime_s=40_000)
    assert ask(run, model, own=[run]).runtime_s.p50 == pytest.approx(40_000, rel=0.1)


def test_a_large_engine_does_not_change_a_small_ones_answer(history):
    pipeline = [chain(7000 + 10 * run) for run in range(10)]
    alone, together = (ask(chain(), train(runs)[0]) for runs in (pipeline, pipeline + history[:200]))
    assert together.runtime_s == alone.runtime_s
    assert together.cluster.median_runtime_s == alone.cluster.median_runtime_s == 7045


def test_a_stored_plan_is_its_own_nearest(model, history):
    nearest = model.nearest_plans(Graph(history[0]), 4)
    assert nearest[0] == (Graph(history[0]).fingerprint.plan, 0)
    assert [distance for _, distance in nearest] == sorted({distance for _, distance in nearest})


def test_an_estimates_cluster_is_one_that_the_snapshot_lists(model):
    cluster = ask(jobs(1, seed=4)[0], model).cluster
    [listed] = [each for each in model.clusters() if each.id == cluster.id]
    assert (listed.size, listed.runtime_s.p50) == (cluster.size, cluster.median_runtime_s)


def test_a_large_pool_learns_that_jobs_are_slower_by_night():
    def at(hour, day, run):
        return replace(
            run, started_at=(24 * day + hour) * 3600, runtime_s=run.runtime_s * (3 if hour < 6 else 1)
        )

    history = [at(number % 24, number // 24, run) for number, run in enumerate(jobs(2400))]
    model, _ = train(history, recipe=Recipe(epochs=1))
    plan = job(Random(5))
    asked = [at(3, 200, plan), at(15, 200, plan), replace(plan, started_at=None)]
    night, day, undated = (each.runtime_s.p50 for each in ask_all(asked, model))
    # Only the trees are told the time, and they have about half the say.
    assert night > 1.3 * day
    assert day * 0.8 < undated < night
