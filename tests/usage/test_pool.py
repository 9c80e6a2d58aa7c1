from hashlib import sha256

import numpy as np
import pytest

from tests.usage.making import HEAVY, LIGHT, chain, scaled, task
from tracehub.estimates.learned import usage_pool as pool
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.workflow.types import Measured, Workflow


@pytest.fixture(scope="module")
def runs():
    return [chain(LIGHT, LIGHT, scaled(LIGHT, 1 + at), started_at=float(at)) for at in range(400)]


def selected(runs):
    gathered = pool.UsagePool()
    for run in runs:
        gathered.add(run)
    return gathered.dataset().fair_share()


def test_a_flood_keeps_no_more_runs_than_the_others_who_share_the_plan(runs):
    honest = [TrainingRun(run, at % 3, at % 3) for at, run in enumerate(runs[:30])]
    flood = [TrainingRun(chain(HEAVY, HEAVY, scaled(HEAVY, 1 + at)), 9, 9) for at in range(2000)]
    assert np.bincount(selected(honest + flood).runs["account"])[[0, 1, 2, 9]].tolist() == [10, 10, 10, 10]
    assert len(selected(honest[::3]).runs["account"]) == 10


def test_a_full_pool_keeps_the_newest_runs_of_every_account_in_any_order(runs, monkeypatch):
    monkeypatch.setattr(pool, "MAX_TASKS", 60)
    arrivals = [TrainingRun(run) for run in runs] + [TrainingRun(chain(LIGHT, started_at=0.0), 1, 1)]
    forwards, backwards = selected(arrivals), selected(arrivals[::-1])
    assert forwards.runs["digest"].tolist() == backwards.runs["digest"].tolist()
    assert forwards.runs["start"][1:].tolist() == [*range(380, 400)]
    assert forwards.runs["account"][0] == 1


def test_many_accounts_together_hold_a_bounded_pool_in_any_order(runs, monkeypatch):
    monkeypatch.setattr(pool, "MAX_TASKS", 60)
    arrivals = [TrainingRun(run, at % 20, at % 20) for at, run in enumerate(runs)]
    gathered, held = pool.UsagePool(), []
    for run in arrivals:
        gathered.add(run)
        held.append(sum(kept.tasks for of_account in gathered._runs.values() for kept in of_account))
    assert max(held) <= 3 * pool.MAX_TASKS
    newest = selected(arrivals[-20:]).runs["digest"].tolist()
    assert (
        gathered.dataset().fair_share().runs["digest"].tolist()
        == selected(arrivals[::-1]).runs["digest"].tolist()
        == newest
    )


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
    sizes = (np.round(np.exp(chosen.graphs.nodes["cpu mean"]) / LIGHT[0]) - 1) // 3
    assert set(np.unique(sizes[chosen.validation_runs()], return_counts=True)[1]) == {3}
