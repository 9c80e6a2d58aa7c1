import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.exports.answers import AWKWARD_NAMES, config, sized, unsized
from tracehub.exports import Caps
from tracehub.workflow.types import Measured, Requested
from tracehub.workflow.units import MIB

REQUEST = Requested(12, 64_000 * MIB, 3600)
CASES = {
    "plain": [
        sized("RNA:ALIGN"),
        sized("RNA:SORT", requested=REQUEST),
        sized("RNA:BINS", instances=2, measured=Measured(outcome=["succeeded", "failed"])),
        unsized("RNA:NEW", REQUEST),
    ],
    "capped": [sized("BIG", 64, 9000, 30), sized("NEAR", 2, 1500, 50), unsized("NEW", REQUEST)],
    "namesakes": [
        *(sized("FASTQC", 1), sized("QC:FASTQC", 2), unsized("TRIM:FASTQC", REQUEST)),
        *(sized("SORT"), unsized("SUB:SORT")),
    ],
    "names": [sized(name, cores) for cores, name in enumerate(AWKWARD_NAMES, 1)],
}
BYSTANDERS = ["ALIGN", "RNA:ALIGN_2", "OTHER:RNA:ALIGN", "a-b", "x"]


@pytest.fixture(scope="module")
def processes():
    if not (shutil.which("groovy") and (java := shutil.which("java"))):
        pytest.skip("Groovy is not installed")
    cases = {
        label: {
            "config": config(
                "nextflow", *pairs, caps=Caps(8, 4000 * MIB, 7200) if label == "capped" else None
            ),
            "names": [task.id for task, _ in pairs] + BYSTANDERS,
        }
        for label, pairs in CASES.items()
    }
    finished = subprocess.run(
        ["groovy", Path(__file__).with_name("evaluate_config.groovy")],
        input=json.dumps(cases),
        env={"JAVA_HOME": str(Path(java).resolve().parents[1]), **os.environ},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def test_memory_and_time_grow_on_each_retry(processes):
    assert processes["plain"]["RNA:ALIGN"] == {
        "selectors": 1,
        "cpus": 2,
        "memory": [1000, 2000, 3000, 4000],
        "time": [30, 60, 90, 120],
        "errorStrategy": "retry",
        "maxRetries": 3,
    }


def test_the_last_attempt_gets_the_old_request(processes):
    assert processes["plain"]["RNA:SORT"]["memory"] == [1000, 2000, 3000, 64_000]


def test_a_process_whose_failures_were_tolerated_keeps_its_error_strategy(processes):
    assert set(processes["plain"]["RNA:BINS"]) == {"selectors", "cpus", "memory", "time"}


def test_processes_without_evidence_are_left_alone(processes):
    assert processes["plain"]["RNA:NEW"] == {"selectors": 0}
    assert not any(case[name]["selectors"] for case in processes.values() for name in BYSTANDERS)


def test_no_attempt_passes_a_cap(processes):
    big, near, new = (processes["capped"][name] for name in ("BIG", "NEAR", "NEW"))
    assert (big["cpus"], big["memory"]) == (new["cpus"], new["memory"]) == (8, [4000] * 4)
    assert (near["memory"], near["time"]) == ([1500, 3000, 4000, 4000], [50, 100, 120, 120])


def test_a_bare_name_does_not_resize_its_namesakes_in_subworkflows(processes):
    found = processes["namesakes"]
    assert [found[name]["cpus"] for name in ("FASTQC", "QC:FASTQC", "TRIM:FASTQC")] == [1, 2, 12]
    assert not {"cpus", "memory", "time"} & set(found["SUB:SORT"])


def test_each_selector_matches_only_its_own_process_whatever_the_name(processes):
    for cores, name in enumerate(AWKWARD_NAMES, 1):
        assert (processes["names"][name]["selectors"], processes["names"][name]["cpus"]) == (1, cores), name
