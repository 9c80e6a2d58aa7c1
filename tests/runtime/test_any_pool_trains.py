import json
from dataclasses import asdict

import pytest
from msgspec.structs import replace

from tests.runtime.making import ask, chain, jobs, train


def test_an_empty_pool_gives_no_model():
    model, report = train([])
    assert model is None
    assert report.objection is None


def test_one_run_gives_a_cluster_and_its_runtime():
    model, _ = train([chain(300)])
    estimate = ask(chain(), model)
    assert estimate.runtime_s.p50 == 300
    assert (estimate.cluster.size, estimate.cluster.median_runtime_s, estimate.cluster.member) == (
        1,
        300,
        True,
    )
    assert not estimate.novel


def test_traces_with_no_runtime_are_clustered_but_give_no_number():
    model, _ = train([chain(), chain(), replace(chain(50), status="failed")])
    estimate = ask(chain(), model)
    assert (estimate.runtime_s, estimate.cluster) == (None, None)
    assert [(cluster.size, cluster.runtime_s) for cluster in model.clusters()] == [(3, None)]


@pytest.mark.parametrize("size", [2, 5, 29, 36, 60])
def test_a_small_hub_publishes_its_first_snapshot(size):
    history = jobs(size)
    model, report = train(history)
    assert report.objection is None
    json.dumps(asdict(report), allow_nan=False)
    assert ask(history[0], model).runtime_s.p50 == pytest.approx(history[0].runtime_s, rel=1.5)


def test_runs_that_took_no_time_are_answered():
    model, _ = train([replace(each, runtime_s=0, started_at=None) for each in jobs(50)])
    assert ask(jobs(1, seed=1)[0], model).runtime_s.p50 == 0


def test_the_order_of_the_runs_does_not_change_the_model():
    history = jobs(60) + [chain(100 + size, input_bytes=size) for size in range(1, 9)]
    forwards, backwards = (train(runs)[0].state_dict() for runs in (history, history[::-1]))
    assert forwards.config == backwards.config
    assert {key: array.tobytes() for key, array in forwards.arrays.items()} == {
        key: array.tobytes() for key, array in backwards.arrays.items()
    }
