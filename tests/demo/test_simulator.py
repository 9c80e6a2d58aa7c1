import subprocess
import sys
from collections import Counter
from random import Random
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tracehub.demo.pipelines import GB, PIPELINES, pipeline_run
from tracehub.demo.simulator import simulate
from tracehub.formats import read_paths
from tracehub.workflow.checks import check
from tracehub.workflow.fingerprints import fingerprint


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(["pipelines", "alibaba"]))
def test_any_seed_gives_valid_repeatable_runs_labelled_synthetic(seed, shape):
    runs = list(simulate(10, seed, shape=shape))
    assert runs == list(simulate(10, seed, shape=shape))
    assert (
        len({run.run_id for run in runs} | {run.run_id for run in simulate(10, seed + 1, shape=shape)}) == 20
    )
    for run in runs:
        check(run)
        assert run.metadata["synthetic"] is True
        assert run.runtime_s == pytest.approx(max(task.start_offset_s + task.runtime_s for task in run.tasks))


@pytest.mark.parametrize("name", PIPELINES)
def test_more_input_takes_more_time_and_memory_and_more_machines_take_less_time(name):
    def run(sample_gb, machines):
        return pipeline_run(name, samples=[sample_gb * GB] * 12, machines=machines, random=Random(0))

    def memory(run):
        return sum(max(task.measured.memory_peak) for task in run.tasks)

    assert run(6, 2).runtime_s > 2 * run(1, 2).runtime_s
    assert memory(run(6, 2)) > 1.2 * memory(run(1, 2))
    assert run(3, 8).runtime_s < run(3, 1).runtime_s


def test_no_instance_uses_more_than_it_requested():
    tasks = [task for run in simulate(200) for task in run.tasks]
    assert all(max(task.measured.memory_peak) < task.requested.memory for task in tasks)


@pytest.mark.parametrize("min_tasks", [1, 10])
def test_jobs_recur_and_yet_a_third_of_their_plans_are_distinct(min_tasks):
    jobs = list(simulate(2000, shape="alibaba", min_tasks=min_tasks))
    plans = Counter(fingerprint(job, check(job)).plan for job in jobs)
    assert len(plans) > len(jobs) / 3
    assert max(plans.values()) > 20
    assert min(len(job.tasks) for job in jobs) == min_tasks
    assert median(task.instances for job in jobs for task in job.tasks) == 1


def written(tmp_path, *options):
    command = [sys.executable, "-m", "tracehub.demo.simulator", "50", "--seed", "3", *options]
    (tmp_path / "traces").write_bytes(subprocess.check_output(command))
    return [item for item in read_paths([tmp_path / "traces"]) if hasattr(item, "tasks")]


def test_its_json_lines_read_back_as_the_same_runs(tmp_path):
    assert written(tmp_path) == list(simulate(50, 3))


def test_its_batch_task_rows_read_back_as_the_same_jobs(tmp_path):
    def essence(job):
        return replace(job, metadata={}, positional_ids=True)

    jobs = simulate(50, 3, shape="alibaba")
    assert list(map(essence, written(tmp_path, "--batch-task"))) == list(map(essence, jobs))
