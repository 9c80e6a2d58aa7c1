"""The jobs mostly wait, so they all run at once and each test looks at its own."""

import sys
from types import SimpleNamespace

import pytest

from tests.exports.answers import config, sized
from tracehub.exports import Caps
from tracehub.workflow.types import Requested
from tracehub.workflow.units import MIB

HUNGRY = f"{sys.executable} -c 'import time; held = b\"x\" * 150 * 2**20; time.sleep(4)'"
# The shortest limit is a minute, so the job moves its own end forward.
LATE_AT_FIRST = """
[[ -e ran ]] && exit
touch ran
trap 'exit 0' TERM
scontrol update job=$SLURM_JOB_ID EndTime=now+1
sleep 300 & wait
"""
JOBS = {
    "timeout": ("#SBATCH --time-min=30", LATE_AT_FIRST),
    "partition": ("#SBATCH -p short", LATE_AT_FIRST),
    "qos": ("#SBATCH -q brief", "true"),
    "memory": ("#SBATCH --mem-per-cpu=1G", HUNGRY),
    "step": ("", f"srun {HUNGRY}; true"),
    "array": ("#SBATCH --array=1-3", f"((SLURM_ARRAY_TASK_ID == 2)) || exit 0\n{HUNGRY}"),
    "capped": ("", HUNGRY),
    "beyond": ("#SBATCH -p small", HUNGRY.replace("150", "450")),
    "large": ("#SBATCH -p small", "true"),
    "error": ("", "kill -9 $$"),
}


@pytest.fixture(scope="module")
def ended(slurm, tmp_path_factory):
    running = {}
    for name, lines in JOBS.items():
        folder = tmp_path_factory.mktemp(name)
        job = sized(
            name,
            mib=900 if name == "large" else 100,
            minutes=6 if name == "qos" else 2,
            requested=Requested(8, 400 * MIB, 600),
        )
        caps = Caps(1, 120 * MIB, 60) if name == "capped" else None
        (folder / "submit.sh").write_text(config("slurm", job, caps=caps))
        (folder / "job.sh").write_text("\n".join(["#!/bin/bash", *lines]))
        running[name] = folder, slurm.start("bash", "submit.sh", name, "job.sh", cwd=folder)

    def result(name):
        folder, process = running[name]
        status, printed = process.wait(300), (folder / "printed").read_text()
        return SimpleNamespace(status=status, printed=printed, jobs=slurm.jobs(f"--name={name}", cwd=folder))

    return result


def test_a_job_killed_under_over_memory_kill_runs_again_with_the_old_request(ended):
    job = ended("memory")
    assert (job.status, job.jobs) == (0, ["FAILED 2 100M 2", "COMPLETED 2 400M 2"]), job.printed


def test_a_kill_in_a_step_counts_although_the_job_completed(ended):
    job = ended("step")
    assert (job.status, job.jobs) == (0, ["COMPLETED 2 100M 2", "COMPLETED 2 400M 2"]), job.printed


def test_only_the_killed_element_of_an_array_runs_again(ended):
    job = ended("array")
    expected = ["COMPLETED 2 100M 2", "COMPLETED 2 100M 2", "COMPLETED 2 400M 2", "FAILED 2 100M 2"]
    assert (job.status, sorted(job.jobs)) == (0, expected), job.printed


def test_no_attempt_passes_the_caps_and_none_is_repeated_at_them(ended):
    job = ended("capped")
    assert (job.status, job.jobs) == (1, ["FAILED 1 100M 1", "FAILED 1 120M 1"]), job.printed
    assert "it can be given no more" in job.printed


def test_a_job_killed_at_the_largest_grant_gets_what_its_partition_allows(ended):
    job = ended("beyond")
    expected = ["FAILED 2 100M 2", "FAILED 2 400M 2", "COMPLETED 2 600M 2"]
    assert (job.status, job.jobs) == (0, expected), job.printed


def test_a_raised_request_gets_no_more_memory_than_the_partition_allows(ended):
    job = ended("large")
    assert (job.status, job.jobs[-1]) == (0, "COMPLETED 2 600M 2"), job.printed


def test_copied_lines_run_although_their_time_is_above_the_partition_s(slurm, tmp_path):
    task, answer = sized("copied", minutes=5, requested=Requested(runtime_s=120))
    answer.runtime_s.highest = 110
    script = config("slurm", (task, answer))
    lines = [line for line in script.split("\n") if line.startswith("#SBATCH")]
    (tmp_path / "job.sh").write_text("\n".join(["#!/bin/bash", *lines, "true"]))
    assert slurm.start("sbatch", "--wait", "-p", "short", "job.sh", cwd=tmp_path).wait(60) == 0
    assert slurm.jobs("--name=copied", cwd=tmp_path) in (["COMPLETED 2 1000M 2"], ["COMPLETED 2 1000M 3"])


def test_a_failure_that_is_no_kill_for_memory_is_not_retried(ended):
    job = ended("error")
    assert (job.status, job.jobs) == (1, ["FAILED 2 100M 2"]), job.printed


def test_a_job_that_would_wait_for_ever_is_cancelled_with_slurm_s_reason(ended):
    job = ended("qos")
    assert (job.status, job.jobs) == (1, ["CANCELLED 2 100M 6"]), job.printed
    assert "QOSMaxWallDurationPerJobLimit" in job.printed


def test_a_timeout_is_retried_although_the_job_exits_with_0_and_has_a_longer_time_min(ended):
    job = ended("timeout")
    assert (job.status, job.jobs[0].split()[0], job.jobs[-1]) == (0, "TIMEOUT", "COMPLETED 2 100M 10"), (
        job.printed
    )


def test_a_retry_gets_no_more_time_than_the_partition_allows(ended):
    job = ended("partition")
    assert (job.status, job.jobs[-1]) == (0, "COMPLETED 2 100M 3"), job.printed
