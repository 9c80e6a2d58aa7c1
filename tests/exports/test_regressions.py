"""The rule meets the real estimator's answers about synthetic runs."""

import random

import pytest
from msgspec.structs import replace

from tests.asking import answer, own
from tracehub.exports.regression import find_regressions, has_history
from tracehub.workflow.estimate import Estimate, Quantiles, TaskEstimate
from tracehub.workflow.types import Measured, Requested, Task, Workflow
from tracehub.workflow.units import GIB


def run(seed, gib=10, slower=1, larger=1, tidy=1, outcome="succeeded", granted=64):
    noise = random.Random(seed)

    def task(name, parents, seconds, peak, outcome="succeeded"):
        took = seconds * noise.lognormvariate(0, 0.15)
        measured = Measured(
            runtime_s=[took], memory_peak=[peak * GIB * noise.lognormvariate(0, 0.05)], outcome=[outcome]
        )
        return Task(name, parents, requested=Requested(4, granted * GIB), runtime_s=took, measured=measured)

    tasks = [
        task("trim", [], 60 * gib, 1),
        task("align", ["trim"], 300 * gib * slower, 8 * larger, outcome),
        task("tidy", ["align"], 2 * tidy, 0.01 * tidy),
    ]
    return Workflow(
        engine="nextflow",
        run_id=f"run-{seed}",
        status="succeeded" if outcome == "succeeded" else "failed",
        started_at=1e9 + seed * 86_400,
        runtime_s=sum(each.runtime_s for each in tasks),
        metadata={"input_bytes": gib * GIB},
        tasks=tasks,
    )


def found(trace, earlier=5):
    history = answer(trace, own(*map(run, range(earlier))))
    return [(each.kind, each.task_id) for each in find_regressions(trace, history)]


@pytest.mark.parametrize("earlier", [1, 5])
def test_ordinary_runs_of_any_size_raise_no_alarm(earlier):
    assert not any(found(run(seed, gib=[2, 10, 40][seed % 3]), earlier) for seed in range(100, 130))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"slower": 4}, [("run_time", None), ("task_time", "align")]),
        ({"larger": 3}, [("task_memory", "align")]),
        ({"outcome": "out_of_memory"}, [("out_of_memory", "align")]),
        ({"outcome": "timeout", "slower": 4}, [("run_time", None), ("timeout", "align")]),
        ({"outcome": "out_of_memory", "granted": 4}, []),
        ({"outcome": "timeout", "slower": 0.5}, []),
        ({"slower": 0.2, "larger": 0.2}, []),
        ({"tidy": 20}, []),
    ],
)
def test_only_what_is_worse_and_matters_is_found(change, expected):
    assert found(run(50, **change)) == expected


def test_a_run_that_only_waited_must_be_slower_than_one_whose_tasks_were():
    usual = run(0)
    waited, stuck = (replace(usual, runtime_s=usual.runtime_s * factor) for factor in (1.8, 3))
    assert (found(waited, 30), found(stuck, 30)) == ([], [("run_time", None)])
    assert ("run_time", None) in found(run(0, slower=1.95), 30)


def test_a_finding_is_a_sentence():
    history = Estimate(runtime_s=Quantiles(500, 600, 700), novel=False, tasks=[TaskEstimate("a")])
    [slow] = find_regressions(Workflow(runtime_s=3600, tasks=[Task("a")]), history)
    assert slow.sentence() == "The run took 1h, against the expected 10m."


def test_strangers_runs_are_no_history():
    history = Estimate(
        runtime_s=Quantiles(500, 600, 700), novel=False, tasks=[TaskEstimate("a", evidence="tool")]
    )
    assert not has_history(history)
    assert find_regressions(Workflow(runtime_s=3600, tasks=[Task("a")]), history) == []
