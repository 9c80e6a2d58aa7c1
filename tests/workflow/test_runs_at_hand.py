import random

import msgspec
from msgspec.structs import replace

from tests.laws.pipelines import GIB, Pipeline, job, plan_of, toy_run
from tracehub import exports
from tracehub.estimates.api import MAX_PLAN_BYTES
from tracehub.workflow import runs_at_hand
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TaskEstimate
from tracehub.workflow.request import with_changes
from tracehub.workflow.runs_at_hand import MOST_ENTRIES, MOST_RUNS, RunsAtHand, with_itself


def test_a_plan_takes_the_finished_runs_of_its_own_workflow_and_user():
    own = job("run.sh", seconds=60, peak=GIB, job_key="mine")
    others = [
        job("run.sh", seconds=60, peak=GIB, job_key="theirs"),
        job("other.sh", seconds=60, peak=GIB, job_key="mine"),
        replace(own, engine="snakemake"),
        replace(own, status="running"),
        plan_of(own),
    ]

    request = RunsAtHand([*others, own]).beside(plan_of(own))

    assert (request.past_runs, request.warnings) == ([own], [])


def test_the_largest_runs_are_sent_however_many_smaller_ones_are_given():
    draw = random.Random(0)
    for _ in range(10):
        runs = [
            job("a", n, seconds=draw.lognormvariate(5, 2), peak=draw.lognormvariate(20, 2))
            for n in range(400)
        ]

        request = RunsAtHand(runs).beside(runs[-1])

        assert len(request.past_runs) == MOST_RUNS
        assert runs[-1] in request.past_runs
        assert max(runs, key=lambda run: run.runtime_s) in request.past_runs
        assert max(runs, key=lambda run: run.tasks[0].measured.memory_peak) in request.past_runs
        assert "Of the 400 runs" in request.warnings[0]


def test_where_the_largest_run_does_not_fit_no_small_one_takes_its_place(monkeypatch):
    monkeypatch.setattr(runs_at_hand, "MOST_ENTRIES", 100)
    small, large = Pipeline(1).run(1, samples=2, size=0.1), Pipeline(1).run(0, samples=30)

    for request in (RunsAtHand([small, large]).beside(small), with_itself(large)):
        assert request.past_runs == []
        assert "too large" in request.warnings[0]


def test_the_largest_run_that_is_sent_fits_a_request():
    run = job("array", seconds=1, peak=1)
    (task,), count = run.tasks, MOST_ENTRIES - 1
    task.instances, task.input_bytes = count, [1e9 / 3] * count
    columns = dict.fromkeys(task.measured.__struct_fields__, [1e-3 / 3] * count)
    columns |= {"outcome": ["out_of_memory"] * count, "execution_id": ["f" * 20] * count}
    task.measured = replace(
        task.measured, **columns | {"instance": list(range(count)), "cached": [False] * count}
    )

    request = with_itself(run)

    assert request.past_runs
    assert len(msgspec.json.encode(replace(request, tasks=plan_of(run).tasks))) < MAX_PLAN_BYTES


def test_changed_metadata_describes_the_next_run_but_a_name_holds_for_both():
    run = job("a", seconds=60, peak=GIB, input_bytes=1)

    request = with_itself(with_changes(with_changes(run, {"input_bytes": 5}), {"workflow": "w"}))

    assert request.metadata == {"input_bytes": 5, "workflow": "w"}
    assert request.original_metadata == {"input_bytes": 1}
    assert request.past_runs[0].metadata == {"input_bytes": 1, "workflow": "w"}


def test_a_config_is_written_from_a_real_and_large_run_though_others_are_newer():
    real = Pipeline(1).run(0)

    assert exports.choose_plans([real, Pipeline(1).run(1, size=0.01), toy_run(Pipeline(1), 2)]) == [real]
    assert (
        exports.choose_plans([replace(real, status="failed"), toy_run(Pipeline(1), 2)])[0].run_id
        == real.run_id
    )


def test_a_config_sizes_no_name_that_two_users_jobs_share():
    jobs = [
        job(name, seconds=60, peak=GIB, job_key=key)
        for name, key in (("run.sh", "a"), ("run.sh", "b"), ("x", "c"))
    ]
    sized = ResourceEstimate(recommended=2 * GIB)
    answers = [
        (plan, Estimate(tasks=[TaskEstimate(plan.tasks[0].id, memory=sized, evidence="own")]))
        for plan in exports.choose_plans(jobs)
    ]

    first = exports.first_attempts("slurm", answers)

    assert (first["run.sh"].memory, first["x"].memory) == (None, 2 * GIB)
    assert "Several users have a job of this name" in exports.render_all("slurm", answers).text
