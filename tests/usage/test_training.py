import json
from dataclasses import asdict
from hashlib import sha256

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from encoders.usage import training
from encoders.usage.answers import Answers, Calibration
from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import CLASSED, RUNTIME_QUANTILES, USAGE_COLUMNS
from tests.usage.making import HEAVY, LIGHT, MIDDLING, ask, chain, files_of, scaled, task, train
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.usage import pool
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Measured, Workflow


def selected(runs):
    gathered = pool.Pool()
    for run in runs:
        gathered.add(run)
    return gathered.select()


@pytest.mark.parametrize("runs", [[], [chain(None, None, runtime_s=5.0)], [chain(None, status="failed")]])
def test_a_pool_without_measurements_gives_no_model(runs):
    model, report = train(runs)
    assert model is None
    assert report.objection is None


def test_the_report_is_json_and_beats_the_baseline(trained):
    report = json.loads(json.dumps(asdict(trained[1]), allow_nan=False))
    accuracy = report["scores"]["cpu class accuracy"]
    assert accuracy["model"] > accuracy["commonest class and median"] + 0.3
    assert (report["facts"]["validation_runs"], report["objection"]) == (60, None)


def test_the_snapshot_depends_on_neither_arrival_nor_names_nor_account_numbers(runs):
    first = [TrainingRun(run, at % 2, at % 2) for at, run in enumerate(runs[:50])]
    second = [
        TrainingRun(rename_tasks(run.workflow, {"a": "secret"}), 7 - run.account, 9 - run.workspace)
        for run in reversed(first)
    ]
    assert files_of(train(first)[0]) == files_of(train(second)[0])


def test_a_flood_keeps_no_more_runs_than_the_others_who_share_the_plan(runs):
    honest = [TrainingRun(run, at % 3, at % 3) for at, run in enumerate(runs[:30])]
    flood = [TrainingRun(chain(HEAVY, HEAVY, scaled(HEAVY, 1 + at)), 9, 9) for at in range(2000)]
    assert np.bincount(selected(honest + flood).accounts)[[0, 1, 2, 9]].tolist() == [10, 10, 10, 10]
    assert len(selected(honest[::3]).accounts) == 10


def test_a_full_pool_keeps_the_newest_runs_of_every_account_in_any_order(runs, monkeypatch):
    monkeypatch.setattr(pool, "MAX_TASKS", 60)
    arrivals = [TrainingRun(run) for run in runs] + [TrainingRun(chain(LIGHT, started_at=0.0), 1, 1)]
    forwards, backwards = selected(arrivals), selected(arrivals[::-1])
    assert forwards.digests.tolist() == backwards.digests.tolist()
    assert forwards.digests[1:].tolist() == selected(arrivals[-21:-1]).digests.tolist()
    assert forwards.accounts[0] == 1


def test_many_accounts_together_hold_a_bounded_pool_in_any_order(runs, monkeypatch):
    monkeypatch.setattr(pool, "MAX_TASKS", 60)
    arrivals = [TrainingRun(run, at % 20, at % 20) for at, run in enumerate(runs)]
    gathered, held = pool.Pool(), []
    for run in arrivals:
        gathered.add(run)
        held.append(sum(kept.tasks for of_account in gathered._runs.values() for kept in of_account))
    assert max(held) <= 3 * pool.MAX_TASKS
    newest = selected(arrivals[-20:]).digests.tolist()
    assert gathered.select().digests.tolist() == selected(arrivals[::-1]).digests.tolist() == newest


def test_a_resumed_task_of_many_executions_counts_by_its_new_share():
    def run(start, count):
        executions = [sha256(bytes([number])).hexdigest() for number in range(count)]
        measured = Measured(runtime_s=[1.0] * count, execution_id=executions)
        return TrainingRun(Workflow(started_at=start, tasks=[task("a", "", None, count, measured=measured)]))

    first, half_new, repeated = selected([run(1.0, 100), run(2.0, 200), run(3.0, 200)]).weights
    assert (first, half_new, repeated) == (1, pytest.approx(0.5, abs=0.2), 0)


def test_an_execution_counts_once_in_a_workspace():
    def run(start, workspace, *executions):
        measured = Measured(runtime_s=[1.0, 2.0], execution_id=list(executions))
        return TrainingRun(
            Workflow(started_at=start, tasks=[task("a", "", None, 2, measured=measured)]), 0, workspace
        )

    runs = [run(3.0, 0, "x", "z"), run(1.0, 0, "x", "y"), run(2.0, 0, "x", "y"), run(4.0, 1, "x", "y")]
    assert selected(runs).weights.tolist() == [1, 0, 0.5, 1]


def test_undated_repeats_of_a_configuration_are_held_out_together():
    runs = [TrainingRun(chain(scaled(LIGHT, 1 + at), metadata={"size": at // 3})) for at in range(120)]
    chosen = selected(runs)
    sizes = (np.round(chosen.graphs.nodes[:, 6] / LIGHT[0]) - 1) // 3
    assert set(np.unique(sizes[chosen.held_out], return_counts=True)[1]) == {3}


def test_a_warm_start_keeps_what_was_learned_and_is_not_held_back_by_it(model, runs):
    newer = [
        replace(run, started_at=1000.0 + at) for at, run in enumerate([chain(LIGHT, MIDDLING, LIGHT)] * 6)
    ]
    warm, report = train(runs + newer, model, warm_start=True)
    assert ask(chain(HEAVY, None, None, status="running"), warm)[2].cpu.probabilities["high"] > 0.9
    assert report.scores["cpu class accuracy"].keys() == {"model", "current", "commonest class and median"}
    assert report.objection is None


def test_a_model_that_is_clearly_worse_than_the_current_one_draws_an_objection():
    def runs(usages, since, count):
        return [
            Workflow(
                started_at=float(since + at),
                tasks=[
                    task(name, parent, scaled(usage, 1 + (since + at) / 9000), 1 + at % 8)
                    for name, parent, usage in zip("abc", ["", "a", "b"], usages, strict=True)
                ],
            )
            for at in range(count)
        ]

    true, false = (LIGHT, MIDDLING, HEAVY), (HEAVY, LIGHT, MIDDLING)
    current, _ = train(runs(true, 0, 40))
    _, report = train(runs(false, 100, 85) + runs(true, 200, 15), current)
    assert report.objection.startswith("Task usage:")


def test_calibration_tempers_overconfidence_and_widens_a_narrow_interval():
    random = np.random.default_rng(0)
    classes = ResourceClasses(np.tile([[0.0], [2.0], [4.0]], (2, 1, 2)), 0.01)
    usage = np.full((2000, USAGE_COLUMNS), np.nan)
    usage[:, CLASSED] = np.exp(random.choice([0, 2, 4], (2000, 1), p=[0.8, 0.1, 0.1]))
    usage[:, RUNTIME_QUANTILES] = np.exp(random.normal(3, 1, (2000, 1)))
    sure = Answers(np.tile([0.98, 0.01, 0.01], (2000, 2, 1)), np.tile([0, 0, 2.5, 3, 3.5], (2000, 1)))
    calibrated = Calibration.fit(sure, usage, classes).apply(np.log(sure.probabilities), sure.logs)
    assert calibrated.probabilities[0, 0] == pytest.approx([0.8, 0.1, 0.1], abs=0.03)
    assert calibrated.logs[0, 2:] == pytest.approx([3 - 1.28, 3, 3 + 1.28], abs=0.1)


def test_the_network_trains_in_the_mixed_precision_that_a_gpu_uses(runs, monkeypatch):
    monkeypatch.setattr(training, "mixed_precision", lambda device: torch.autocast("cpu", torch.bfloat16))
    model, _ = train(runs[:40])
    assert ask(chain(HEAVY, None, None, status="running"), model)[1].cpu.resource_class == "medium"
