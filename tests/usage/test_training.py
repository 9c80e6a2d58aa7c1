import json
from dataclasses import asdict
from random import Random

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from encoders.dag_transformer import train as training
from encoders.dag_transformer.calibration import TaskPredictions, UsageCalibration
from encoders.dag_transformer.classes import ResourceClasses
from encoders.dag_transformer.columns import MEASURES, TASK
from tests.usage.making import (
    HEAVY,
    HIGH,
    LIGHT,
    MEDIUM,
    MIDDLING,
    ask,
    chain,
    files_of,
    jobs,
    predictor_of,
    task,
    train,
)
from tracehub.demo.simulator import simulate
from tracehub.estimates.methods.inputs import Graph, TrainingRun
from tracehub.workflow.renaming import rename_tasks


def with_usage(run, usage):
    return replace(run, tasks=[task(each.id, " ".join(each.parents), usage(each)) for each in run.tasks])


@pytest.mark.parametrize("runs", [[], [chain(None, None, runtime_s=5.0)], [chain(None, status="failed")]])
def test_a_pool_without_measurements_gives_no_model(runs):
    model, report = train(runs)
    assert model is None
    assert report.objection is None


def test_a_few_pipelines_get_classes_and_no_network_is_trained():
    runs = list(simulate(400))
    model, report = train(runs)
    assert model.classes(Graph(runs[0])) is not None
    assert (ask(runs[0], model), report.curves) == (None, {})


def test_no_network_learns_from_test_sized_runs(runs):
    assert predictor_of(train([replace(run, test_profile=True) for run in runs])[0]) is None


def test_a_network_that_does_not_beat_the_baseline_is_dropped_and_holds_back_no_snapshot(runs):
    random = Random(0)
    model, report = train(
        [with_usage(run, lambda _: random.choice([LIGHT, MIDDLING, HEAVY])) for run in runs]
    )
    assert report.curves
    assert (predictor_of(model), report.objection) == (None, None)


def test_the_report_is_json_and_beats_the_baseline(trained):
    report = json.loads(json.dumps(asdict(trained[1]), allow_nan=False))
    accuracy = report["scores"]["cpu class accuracy"]
    assert accuracy["model"] > accuracy["commonest class and median"] + 0.3
    assert (report["facts"]["validation_runs"], report["objection"]) == (60, None)


def test_the_snapshot_depends_on_neither_arrival_nor_names_nor_account_numbers_nor_a_fourth_accounts_flood(
    runs,
):
    first = [TrainingRun(run, at % 3, at % 3) for at, run in enumerate(runs)]
    second = [
        TrainingRun(rename_tasks(run.workflow, {"0": "secret"}), 7 - run.account, 9 - run.workspace)
        for run in reversed(first)
    ]
    flood = [TrainingRun(with_usage(run, lambda _: HEAVY), 1, 1) for run in jobs(1000, seed=1)]
    model = train(first)[0]
    assert predictor_of(model)
    assert files_of(model) == files_of(train(second + flood)[0])


def test_a_warm_start_keeps_what_was_learned_and_its_trees(model, runs):
    warm, report = train(runs + jobs(8, seed=1, since=1000), model, warm_start=True)
    assert ask(chain(HEAVY, None, None, status="running"), warm).probabilities[2, 0, HIGH] > 0.9
    assert report.scores["cpu class accuracy"].keys() == {"model", "current", "commonest class and median"}
    assert report.objection is None
    old, new = (predictor_of(each) for each in (model, warm))
    assert (old.network.weights["head.weight"] != new.network.weights["head.weight"]).any()
    np.testing.assert_equal(old.trees["cpu"].state_dict().arrays, new.trees["cpu"].state_dict().arrays)


def test_a_model_that_is_clearly_worse_than_the_current_one_draws_an_objection(model):
    def swapped(each):
        cores = each.measured.cpu_mean_cores[0]
        return MIDDLING if cores > 5 else HEAVY if cores > 0.5 else LIGHT

    false = [with_usage(run, swapped) for run in jobs(240, seed=1)]
    _, report = train(false + jobs(60, seed=2, since=1000), model)
    assert "the published snapshot" in report.objection


def test_calibration_tempers_overconfidence_and_widens_a_narrow_interval():
    random = np.random.default_rng(0)
    classes = ResourceClasses(np.tile([[0.0], [2.0], [4.0]], (2, 1, 2)), np.ones(2))
    tasks = np.zeros(2000, TASK)
    tasks[[*MEASURES["cpu"], *MEASURES["memory"]]] = random.choice([0, 2, 4], 2000, p=[0.8, 0.1, 0.1])
    tasks[[*MEASURES["runtime"]]] = random.normal(3, 1, 2000)
    sure = TaskPredictions(
        np.tile([0.98, 0.01, 0.01], (2000, 2, 1)), np.zeros((2000, 2)), np.tile([2.5, 3, 3.5], (2000, 1))
    )
    calibrated = UsageCalibration.fit(sure, tasks, np.ones(2000), classes).apply(sure)
    assert calibrated.probabilities[0, 0] == pytest.approx([0.8, 0.1, 0.1], abs=0.03)
    assert calibrated.log_runtimes[0] == pytest.approx([3 - 1.28, 3, 3 + 1.28], abs=0.1)


def test_the_network_trains_in_the_mixed_precision_that_a_gpu_uses(runs, monkeypatch):
    monkeypatch.setattr(training, "mixed_precision", lambda device: torch.autocast("cpu", torch.bfloat16))
    assert (
        ask(chain(HEAVY, None, None, status="running"), train(runs)[0]).probabilities[1, 0].argmax() == MEDIUM
    )
