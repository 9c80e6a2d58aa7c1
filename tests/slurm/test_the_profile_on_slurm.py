import subprocess
import sys

import pytest

from examples.running import ENGINES
from tests.exports.answers import config, sized
from tracehub.exports import Caps
from tracehub.workflow.types import Requested
from tracehub.workflow.units import MIB

SNAKEFILE = """
rule all:
    input: "small", "hungry", "wide"

for name, mib in (("small", 100), ("hungry", 290), ("wide", 0)):
    rule:
        name: name
        output: touch(name)
        resources: mem_mb=8000, cpus_per_task=8, runtime=50, slurm_partition="small"
        params: mib=mib
        shell: "PYTHON -c 'import time; held = bytes([1]) * {params.mib} * 2**20; time.sleep(3)'"
""".replace("PYTHON", sys.executable)
OPTIONS = [
    *("--executor", "slurm", "--jobs", "3", "--workflow-profile", "profile", "--scheduler", "greedy"),
    *("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"),
]


@pytest.fixture(scope="module")
def jobs(slurm, tmp_path_factory):
    python = ENGINES / "python"
    if (
        not python.exists()
        or subprocess.run([python, "-c", "import snakemake_executor_plugin_slurm"]).returncode
    ):
        pytest.skip("not installed: Snakemake's Slurm executor (make engines)")
    folder = tmp_path_factory.mktemp("snakemake")
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "profile").mkdir()
    request = Requested(8, 8000e6, 3000)
    rules = [sized(name, mib=128, minutes=5, requested=request) for name in ("small", "hungry")]
    # The partition holds back any job of more than 600 MiB.
    profile = config(
        "snakemake",
        *rules,
        sized("wide", 16, 4000, 90, request),
        caps=Caps(4, 600 * MIB, 1200),
        metadata={"cpus_per_task": True},
    )
    (folder / "profile" / "config.yaml").write_text(profile)
    assert slurm.start("snakemake", *OPTIONS, cwd=folder).wait(400) == 0, (folder / "printed").read_text()
    found = {}
    for row in slurm.jobs("--partition=small", cwd=folder, first="Comment"):
        rule, _, job = row.partition(" ")
        found.setdefault(rule.removeprefix("rule_"), []).append(job)
    return found


def test_a_small_job_has_room_for_snakemake_and_fewer_cpus_per_task(jobs):
    assert jobs["small"] == ["COMPLETED 2 385M 5"]


def test_a_killed_job_runs_again_with_as_much_as_the_caps_allow(jobs):
    assert jobs["hungry"][1:] == ["COMPLETED 2 600M 20"]


def test_a_need_above_the_caps_gets_exactly_the_caps(jobs):
    assert jobs["wide"] == ["COMPLETED 4 600M 20"]
