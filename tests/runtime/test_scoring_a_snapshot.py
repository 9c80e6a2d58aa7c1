from random import Random

from msgspec.structs import replace

from tests.runtime.making import ask, chain, jobs, train
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.runtime.recipe import Recipe


def test_the_model_is_scored_beside_the_baselines(trained):
    report = trained[1]
    errors = report.scores["runtime log error"]
    assert errors["model"] < min(errors["median"], errors["isomorphic median"]) / 2
    assert (report.facts["validation runs"], report.objection) == (180, None)


def test_a_snapshot_that_saw_the_validation_runs_does_not_block_the_next(history, model):
    report = train(history, current=model)[1]
    assert report.objection is None
    assert "runtime log error on new runs" not in report.scores


def test_a_clearly_worse_model_is_objected_to(history, model):
    untrained = Recipe(epochs=0, opinions=("encoder",))
    report = train(history + jobs(200, seed=1), current=model, recipe=untrained)[1]
    assert "clearly worse than the published snapshot's" in report.objection


def test_runtimes_that_nothing_predicts_are_no_reason_to_object():
    random = Random(0)
    assert (
        train([replace(job, runtime_s=random.lognormvariate(5, 1)) for job in jobs(600)])[1].objection is None
    )


def test_a_warm_start_keeps_the_network_and_takes_in_the_new_runs(history, model):
    new = [chain(77, length=6, instances=333, engine="batch") for _ in range(4)]
    updated, report = train(history + new, current=model, warm_start=True)
    assert not report.curves
    assert report.facts["validation runs"] == 4
    assert updated.nearest_plans(Graph(new[0]), 1) == [(Graph(new[0]).fingerprint.plan, 0)]
    assert ask(new[0], updated).cluster.member
