import pytest

from tests.formats.engine_files import read_files
from tests.formats.inputs import SACCT
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB, MIB


def script(*directives, body="srun solver\n"):
    return "#!/bin/bash\n# A comment\n\n" + "".join(f"#SBATCH {line}\n" for line in directives) + body


def plan(*directives, **options):
    return read_files({"jobs/run.sh": script(*directives, **options)}, in_folder=False)


def test_a_script_is_the_plan_of_the_job_that_sacct_will_list():
    planned = plan("--job-name=align", "-c 4 --mem=16G  # not --mem=1G", "--time 1-0").workflow
    ran = read_files({"jobs.txt": SACCT}).workflow
    assert (planned.engine, planned.status, planned.metadata) == ("slurm", "planned", ran.metadata)
    assert (planned.tasks[0].id, planned.tasks[0].requested) == ("align", ran.tasks[0].requested)


@pytest.mark.parametrize(
    ("directives", "requested"),
    [
        (["-n8", "--mem-per-cpu=500"], Requested(8, 4000 * MIB)),
        (
            ["-N 2", "--ntasks-per-node=4", "--cpus-per-t=2", "--mem=10GB", "--gres=gpu:a100:2"],
            Requested(16, 20 * GIB, gpus=4),
        ),
        (["--gpus=2", "--cpus-per-gpu=3", "--mem-per-gpu=1G"], Requested(6, 2 * GIB, gpus=2)),
        (["--mem=1G", "--mem=2G", "--mail-type=END", "--time-min=5"], Requested(memory=2 * GIB)),
        (["--exclusive", "-c 2", "--mem=0", "-t UNLIMITED"], None),
    ],
)
def test_requests_are_those_of_the_whole_job_and_unknown_unless_stated(directives, requested):
    assert plan(*directives).tasks["run.sh"].requested == requested


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 5400), ("1:30", 90), ("1:30:05", 5405), ("2-1", 176_400), ("0-1:30", 5400), ("1-0:0:5", 86_405)],
)
def test_a_time_limit_has_six_spellings(text, seconds):
    assert plan(f"-t {text}").tasks["run.sh"].requested.runtime_s == seconds


def test_an_array_has_instances_and_several_processes_keep_their_layout():
    assert plan("--array=0-9:3,20%2").tasks["run.sh"].instances == 5
    assert plan("--ntasks=4").workflow.has_partial_peaks
    assert [each.tasks[0].requested.cpu_cores for each in plan("-c 2", "hetjob", "-c 8").workflows] == [2, 8]


def test_lines_that_sbatch_ignores_are_ignored_with_a_word():
    read = plan("-c 2", body="##SBATCH -c 4\nmodule load x\n#SBATCH -c 8\n")
    assert read.tasks["run.sh"].requested.cpu_cores == 2
    assert "first command" in read.said("note")


@pytest.mark.parametrize("directive", ["--mem=$SECRET", "-t SECRET", "-J 'SECRET"])
def test_a_value_that_sbatch_would_refuse_is_refused_without_quoting_it(directive):
    read = plan(directive)
    assert not read.workflows
    assert read.said("unreadable")
    assert "SECRET" not in read.said("unreadable")


def test_a_script_that_lies_beside_runs_is_passed_over():
    assert read_files({"a.sh": script("-c 2"), "jobs.txt": SACCT}).workflow.status == "succeeded"
    assert len(read_files({"a.sh": script("-c 2"), "b.sbatch": script()}).workflows) == 2
