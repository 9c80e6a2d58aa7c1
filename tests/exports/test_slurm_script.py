"""Small scripts stand in for Slurm here, to cover many cases quickly. tests/slurm has the real one."""

import os
import re
import subprocess

import pytest

from tests.exports.answers import AWKWARD_NAMES, config, kept, sized, unsized
from tracehub.exports import Caps
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB

SBATCH = """#!/bin/bash
printf '%s\\0' "$@" >> submitted; echo >> submitted
job=$(wc -l < submitted); echo "$job;cluster"; ! grep -sqvE '^[0-9_]+[.]|COMPLETED' states-$job
"""
SACCT = """#!/bin/bash
[[ $* == *"-M cluster"* ]] || exit 1
{ cat "states-${@: -1}" 2>/dev/null || echo "${@: -1}|COMPLETED"; } | sed 's/|/|main|/'
"""
SINFO = """#!/bin/bash
case ${@: -1} in %m) printf '3000\\n5000\\n' ;; %P) echo 'main*' ;; %l) echo 4:00:00 ;; esac
"""


@pytest.fixture
def submit(tmp_path):
    for name, text in (("sbatch", SBATCH), ("sacct", SACCT), ("sinfo", SINFO), ("scontrol", "#!/bin/bash")):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(script, name, *failures, directive="--ntasks=1"):
        (tmp_path / "job.sh").write_text(f"#!/bin/bash\n#SBATCH {directive}\n")
        (tmp_path / "submit.sh").write_text(script)
        (tmp_path / "submitted").write_text("")
        for job, states in enumerate(failures, 1):
            (tmp_path / f"states-{job}").write_text(states)
        env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        finished = subprocess.run(["bash", "submit.sh", name, "job.sh", "an argument"], cwd=tmp_path, env=env)
        lines = (tmp_path / "submitted").read_text().split("\n")[:-1]
        return finished.returncode, [line.split("\0")[:-1] for line in lines]

    return run


def directives(script):
    return [line.removeprefix("#SBATCH ") for line in script.split("\n") if line.startswith("#SBATCH")]


def as_sbatch_reads(word):
    """Unlike a shell's, its backslash escapes any letter, but no space outside quotes."""
    assert re.fullmatch(r'[\w.-]+|"(\\.|[^"\\])*"', word)
    assert "hetjob" not in word
    return re.sub(r'\\(.)|"', r"\1", word)


def option(submissions, name):
    return [words[words.index(name) + 1] if name in words else None for words in submissions]


def test_each_job_name_has_its_own_lines_and_one_without_evidence_keeps_those_of_its_script():
    script = config(
        "slurm", sized("align", minutes=1505), unsized("new", Requested(memory=2 * GIB, runtime_s=61))
    )
    assert directives(script) == [
        *("--job-name=align", "--cpus-per-task=2", "--mem=1000M", "--time=1-01:05:00"),
        "--job-name=new",
    ]


@pytest.mark.parametrize("key", ["machine_count", "process_count"])
def test_a_parallel_job_gets_only_a_time_limit(key):
    script = config("slurm", sized("solve"), metadata={key: 4}, engine="slurm")
    assert directives(script) == ["--job-name=solve", "--time=00:30:00"]


def test_a_killed_job_is_submitted_again_with_more_of_what_ran_out(submit):
    status, submissions = submit(config("slurm", sized("align")), "align", "1|OUT_OF_MEMORY", "2|TIMEOUT")
    assert status == 0
    assert option(submissions, "--mem") == ["1000M", "2000M", "2000M"]
    assert option(submissions, "-t") == ["30", "30", "90"]
    assert submissions[-1][-2:] == ["job.sh", "an argument"]


@pytest.mark.parametrize(
    ("directive", "limits"),
    [
        ("-n 1", "-c 3 --mem 1000M -t 30"),
        ("--mem-per-cpu=4G", "-c 3 --mem-per-cpu 334M -t 30"),
        ("--mem-per-gpu=4G", "-c 3 -t 30"),
        ("-N 1 -n16", "--mem 1000M -t 30"),
        ("--ntasks-per-node=8 --mem-per-cpu 1G", "-t 30"),
        ("--mem=4G  # not --mem-per-cpu, and not -n 4", "-c 3 --mem 1000M -t 30"),
        ("--gpus=2 --cpus-per-gpu=4", "--mem 1000M -t 30"),
        ("--time-min=1:00:00", "-c 3 --mem 1000M -t 30 --time-min 30"),
        ("--time-min 20:30", "-c 3 --mem 1000M -t 30"),
        ("-n 1\n\n  # Next:\n#SBATCH --mem-per-cpu=4G", "-c 3 --mem-per-cpu 334M -t 30"),
        ("-n 1\nsbatch <<END\n#SBATCH -n 8 --mem-per-cpu=4G\nEND", "-c 3 --mem 1000M -t 30"),
    ],
)
def test_the_limits_suit_the_way_that_the_job_s_script_asks(submit, directive, limits):
    _, (words,) = submit(config("slurm", sized("align", cores=3)), "align", directive=directive)
    assert " ".join(words[4:-2]) == limits


@pytest.mark.parametrize(
    ("directive", "first"), [("-c 8 --mem=3G -t 90", ""), ("-n 1", "-c 4 --mem 2048M -t 60")]
)
def test_a_kept_request_is_left_to_a_script_that_states_it_until_it_runs_out(submit, directive, first):
    job = kept("align", Requested(4, 2 * GIB, 3600), "cpu", "memory", "runtime_s")
    script = config("slurm", job, caps=Caps(memory=5 * GIB))
    _, submissions = submit(script, "align", "1|OUT_OF_MEMORY", directive=directive)
    assert (" ".join(submissions[0][4:-2]), option(submissions, "--mem")[1]) == (first, "4096M")


@pytest.mark.parametrize(
    ("mib", "cap", "attempts", "advice"),
    [
        (1000, None, [1000, 2048, 4096, 5000], "its last attempt had 5000 MiB"),
        (2048, None, [2048, 4096, 5000], "5000 MiB in the partition main"),
        (1000, 2 * GIB, [1000, 2048], "a larger --max-memory"),
    ],
)
def test_a_job_killed_at_the_largest_grant_gets_what_the_partition_has_and_then_advice(
    submit, capfd, mib, cap, attempts, advice
):
    script = config(
        "slurm", sized("align", mib=mib, requested=Requested(memory=2 * GIB)), caps=Caps(memory=cap)
    )
    status, submissions = submit(script, "align", *["1|OUT_OF_MEMORY"] * 4)
    assert (status, option(submissions, "--mem")) == (1, [f"{each}M" for each in attempts])
    assert advice in capfd.readouterr().err


def test_a_job_that_timed_out_at_the_largest_grant_gets_more_time(submit):
    script = config("slurm", sized("align", requested=Requested(runtime_s=1800)))
    status, submissions = submit(script, "align", "1|TIMEOUT", "2|TIMEOUT")
    assert (status, option(submissions, "-t")) == (0, ["30", "60", "120"])


@pytest.mark.parametrize(("needed_s", "last"), [(3500, "--time-min=01:00:00"), (4000, "--time=01:30:00")])
def test_copied_lines_let_slurm_lower_a_raised_limit_to_one_that_was_always_enough(needed_s, last):
    task, answer = sized("align", minutes=90, requested=Requested(runtime_s=3600))
    answer.runtime_s.highest = needed_s
    assert directives(config("slurm", (task, answer)))[-1] == last


@pytest.mark.parametrize(
    ("step", "attempts"),
    [
        ("OUT_OF_MEMORY|0:125", 2),
        ("CANCELLED by 0|0:9||2|cpu=00:00:01,mem=1003.50M,vmem=9000M", 2),
        ("CANCELLED by 0|0:9||2|cpu=00:00:01,mem=30M,vmem=9000M", 1),
        ("FAILED|1:0", 1),
    ],
)
def test_a_completed_job_runs_again_only_if_a_step_was_killed_for_memory(submit, step, attempts):
    status, submissions = submit(
        config("slurm", sized("align")), "align", f"1|COMPLETED|0:0|500Mc|2\n1.0|{step}"
    )
    assert (status, len(submissions)) == (0, attempts)


@pytest.mark.parametrize(("failures", "attempts"), [(["1|FAILED"], 1), (["1|TIMEOUT"] * 4, 4)])
def test_another_failure_or_a_fourth_kill_ends_the_retries(submit, failures, attempts):
    status, submissions = submit(config("slurm", sized("align")), "align", *failures)
    assert (status, len(submissions)) == (1, attempts)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("1|OUT_OF_MEMORY", (1, [None])),
        ("1|TIMEOUT", (0, [None, None])),
        ("1_0|OUT_OF_MEMORY\n1_1|TIMEOUT", (1, [None, "1"])),
    ],
)
def test_a_job_whose_memory_cannot_be_raised_runs_again_only_for_time(submit, states, expected):
    script = config("slurm", sized("solve"), metadata={"process_count": 64}, engine="slurm")
    status, submissions = submit(script, "solve", states)
    assert (status, option(submissions, "--array")) == expected


@pytest.mark.parametrize(("other", "expected"), [("COMPLETED", 0), ("FAILED", 1)])
def test_only_the_killed_elements_of_an_array_run_again(submit, other, expected):
    states = f"1_0|{other}\n1_1|OUT_OF_MEMORY\n1_12|TIMEOUT\n"
    status, submissions = submit(config("slurm", sized("align")), "align", states, directive="--array=0-12%2")
    assert (status, option(submissions, "--array")) == (expected, [None, "1,12%2"])


def test_names_stay_text_in_directives_and_in_the_shell(submit, tmp_path):
    script = config("slurm", *(sized(name, cores) for cores, name in enumerate(AWKWARD_NAMES, 1)))
    named = [line.removeprefix("--job-name=") for line in directives(script) if line.startswith("--job-name")]
    assert list(map(as_sbatch_reads, named)) == AWKWARD_NAMES
    for cores, name in enumerate(AWKWARD_NAMES, 1):
        _, submissions = submit(script, name)
        assert (option(submissions, "--job-name"), option(submissions, "-c")) == ([name], [str(cores)])
    assert not (tmp_path / "x").exists()
    assert submit(script, "unknown") == (2, [])
