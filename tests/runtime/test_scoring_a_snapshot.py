from random import Random

from msgspec.structs import replace

from tests.runtime.making import chain, jobs, predict, train
from tracehub.estimates.methods.inputs import Graph


def with_random_runtimes(runs):
    random = Random(0)
    return [replace(run, runtime_s=random.lognormvariate(5, 1)) for run in runs]


def test_the_model_is_scored_beside_the_baselines(trained):
    report = trained[1]
    errors = report.scores["runtime log error"]
    assert errors["model"] < min(errors["median"], errors["isomorphic median"]) / 2
    assert (report.facts["validation runs"], report.objection) == (180, None)


def test_a_snapshot_that_saw_the_validation_runs_does_not_block_the_next(history, model):
    report = train(history[:200], current=model)[1]
    assert report.objection is None
    assert "runtime log error on new runs" not in report.scores


def test_a_clearly_worse_model_is_held_back(model):
    report = train(with_random_runtimes(jobs(200, seed=1)) + jobs(50, seed=2), current=model)[1]
    assert "for the published snapshot" in report.objection


def test_runtimes_that_nothing_predicts_give_no_model_and_no_objection():
    model, report = train(with_random_runtimes(jobs(300)))
    assert (predict(model, *jobs(1))[0].runtime_s, report.objection) == (None, None)


def test_a_warm_start_keeps_the_network_and_takes_in_the_new_runs(history, model):
    new = [replace(chain(77, length=6, instances=333, engine="batch"), positional_ids=True) for _ in range(4)]
    updated, report = train(history + new, current=model, warm_start=True)
    assert not report.curves
    assert updated.nearest_plans(Graph(new[0]), 1) == [Graph(new[0]).fingerprint.plan]
    [before], [after] = predict(model, new[0]), predict(updated, new[0])
    assert (after.cluster.member, after.cluster.median_runtime_s) == (True, 77)
    assert after.runtime_s.p50 < before.runtime_s.p50
