from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple, replace

from tests.runtime.making import chain, job, jobs, predict, train
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.training import regressor
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Task, Workflow


def medians(model, plans):
    return np.array([said.runtime_s.p50 for said in predict(model, *plans)])


def test_unseen_plans_are_answered_closely_and_with_honest_intervals(model):
    later = jobs(300, seed=1)
    pairs = list(zip(predict(model, *later), later, strict=True))
    assert np.median([abs(said.runtime_s.p50 / run.runtime_s - 1) for said, run in pairs]) < 0.16
    inside = [said.runtime_s.p10 <= run.runtime_s <= said.runtime_s.p90 for said, run in pairs]
    assert 0.7 < np.mean(inside) < 0.92
    assert all(said.cluster and not said.similar_plans for said, _ in pairs)
    assert np.mean([said.novel for said, _ in pairs]) < 0.03


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10**6))
def test_a_prediction_ignores_task_order_and_names(model, seed):
    random = Random(seed)
    plan = job(random)
    other = rename_tasks(plan, {task.id: str(random.random()) for task in plan.tasks})
    random.shuffle(other.tasks)
    assert predict(model, replace(other, positional_ids=False)) == predict(model, plan)


def test_a_batch_is_answered_like_its_plans_one_by_one(model):
    plans = jobs(40, seed=2)
    assert medians(model, plans) == pytest.approx([medians(model, [plan])[0] for plan in plans], rel=2e-3)


@pytest.mark.parametrize(
    "plan",
    [
        chain(length=5000, engine="batch"),
        chain(instances=10_000_000, engine="batch"),
        Workflow(engine="batch", tasks=[Task("0"), *[Task(str(leaf), ["0"]) for leaf in range(1, 5001)]]),
        Workflow(engine="batch", tasks=[Task(task.id, task.parents) for task in jobs(1)[0].tasks]),
    ],
    ids=["long", "heavy", "wide", "bare"],
)
def test_a_plan_unlike_those_it_learned_from_gets_no_runtime(model, plan):
    [said] = predict(model, plan)
    assert (said.runtime_s, said.novel, said.cluster.member) == (None, True, False)


@pytest.mark.parametrize("other", [{"engine": "other"}, {"memory_unit": "machine_percent"}])
def test_another_engine_or_memory_unit_gets_neither_a_runtime_nor_a_cluster(model, history, other):
    [said] = predict(model, replace(history[0], **other))
    assert (said.runtime_s, said.cluster, said.novel) == (None, None, True)


def test_a_stored_plan_is_its_own_nearest(model, history):
    nearest = model.nearest_plans(Graph(history[0]), 4)
    assert (len(nearest), nearest[0]) == (4, Graph(history[0]).fingerprint.plan)


def test_a_predictions_cluster_is_one_that_the_snapshot_lists(model):
    [said] = predict(model, jobs(1, seed=4)[0])
    [listed] = [each for each in model.clusters() if each.id == said.cluster.id]
    assert (listed.size, listed.runtime_s.p50) == (said.cluster.size, said.cluster.median_runtime_s)


def test_a_large_pool_learns_that_jobs_are_slower_by_night(monkeypatch):
    def at(hour, day, run):
        slowness = 3 if hour < 6 else 1
        return replace(run, started_at=(24 * day + hour) * 3600, runtime_s=run.runtime_s * slowness)

    monkeypatch.setattr(regressor, "EPOCHS", 1)
    model, _ = train([at(number % 24, number // 24, run) for number, run in enumerate(jobs(2400))])
    plan = job(Random(5))
    night, day, undated = medians(
        model, [at(3, 200, plan), at(15, 200, plan), replace(plan, started_at=None)]
    )
    # Only the trees are told the time, and they have about half the say.
    assert night > 1.3 * day
    assert day * 0.8 < undated < night


@pytest.fixture(scope="module")
def enriched():
    """The queue and the input count as they should. More machines make these runs slower."""
    random, runs = Random(0), []
    for run in jobs(500):
        queue, size, machines = random.choice(["slow", "fast"]), random.uniform(1, 9), random.randint(1, 9)
        metadata = {"queue": queue, "input_bytes": size * 1e9, "machine_count": machines, "site": "here"}
        factor = (8 if queue == "slow" else 1) * size * machines**0.5
        runs.append(replace(run, runtime_s=run.runtime_s * factor, metadata=metadata))
    return train(runs)[0]


def test_metadata_counts_across_different_plans(enriched):
    slow, fast, large = (
        medians(
            enriched,
            [replace(run, metadata={"queue": queue, "input_bytes": size}) for run in jobs(9, seed=1)],
        )
        for queue, size in (("slow", 2e9), ("fast", 2e9), ("fast", 8e9))
    )
    assert np.median(slow / fast) == pytest.approx(8, rel=0.3)
    assert np.median(large / fast) == pytest.approx(4, rel=0.3)
    plan = replace(jobs(1)[0], metadata={"queue": "new", "input_bytes": 1e9, "site": "here", "other": 1})
    assert predict(enriched, plan)[0].metadata_used == {"input_bytes"}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6))
def test_no_quantile_falls_with_more_input_or_rises_with_more_machines(enriched, seed):
    plan = job(Random(seed))
    for key, values in (("input_bytes", np.geomspace(1e7, 1e12, 30)), ("machine_count", range(20, 0, -1))):
        said = predict(enriched, *[replace(plan, metadata={key: value}) for value in values])
        quantiles = np.array([astuple(each.runtime_s) for each in said])
        assert (quantiles[1:] >= quantiles[:-1] * (1 - 1e-4)).all()


def test_one_account_that_floods_the_pool_with_false_plans_moves_little():
    honest = [jobs(150, seed) for seed in range(3)]
    flood = [replace(run, runtime_s=100 * run.runtime_s) for run in jobs(1500, seed=3)]
    later = jobs(100, seed=4)
    ratios = medians(train(*honest, flood)[0], later) / [run.runtime_s for run in later]
    assert np.median(ratios) < 1.5
