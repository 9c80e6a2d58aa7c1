import json
from dataclasses import asdict

import pytest
from msgspec.structs import replace

from tests.runtime.making import chain, jobs, predict, train
from tracehub.workflow.types import Requested, Task, Workflow


def test_an_empty_pool_gives_no_model():
    model, report = train([])
    assert model is None
    assert report.objection is None


def test_one_run_gives_a_cluster_and_no_learned_runtime():
    [said] = predict(train([chain(300)])[0], chain())
    assert (said.cluster.size, said.cluster.median_runtime_s, said.cluster.member) == (1, 300, True)
    assert (said.runtime_s, said.novel) == (None, False)


def test_a_clusters_median_is_the_ordinary_one():
    [said] = predict(train([chain(seconds) for seconds in (10, 100, 1000, 50_000)])[0], chain())
    assert said.cluster.median_runtime_s == 550


def test_traces_with_no_runtime_are_clustered_but_give_no_number():
    model, _ = train([chain(), chain(), replace(chain(50), status="failed")])
    assert predict(model, chain())[0].cluster is None
    assert [(cluster.size, cluster.runtime_s) for cluster in model.clusters()] == [(3, None)]


@pytest.mark.parametrize("size", [2, 10, 50, 99])
def test_a_small_hub_publishes_its_first_snapshot_and_makes_up_no_runtime(size):
    model, report = train(jobs(size))
    assert report.objection is None
    json.dumps(asdict(report), allow_nan=False)
    assert all(said.cluster and not said.runtime_s for said in predict(model, *jobs(20, seed=1)))


def test_jobs_that_only_share_their_requests_teach_no_runtime():
    def slurm_job(cores, hours):
        task = Task("job", requested=Requested(cores, 4e9, 3600 * hours))
        return Workflow(
            engine="slurm", started_at=cores, runtime_s=900 * hours, positional_ids=True, tasks=[task]
        )

    model, _ = train([slurm_job(cores, hours) for cores in range(1, 30) for hours in range(1, 20)])
    [said] = predict(model, slurm_job(8, 4))
    assert (said.runtime_s, said.similar_plans) == (None, ())


def test_the_order_of_the_runs_does_not_change_the_model():
    history = jobs(150) + [chain(100 + size, input_bytes=size) for size in range(1, 9)]
    forwards, backwards = (train(runs)[0].state_dict() for runs in (history, history[::-1]))
    assert forwards.config == backwards.config
    assert {key: array.tobytes() for key, array in forwards.arrays.items()} == {
        key: array.tobytes() for key, array in backwards.arrays.items()
    }
