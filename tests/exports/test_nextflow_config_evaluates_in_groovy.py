import json
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.exports.answers import AWKWARD_NAMES, config, sized, unsized
from tests.groovy import run_groovy
from tracehub.exports import Caps
from tracehub.workflow.types import Measured, Requested
from tracehub.workflow.units import MIB

REQUEST = Requested(12, 64_000 * MIB, 3600)
CASES = {
    "plain": [
        sized("RNA:ALIGN"),
        sized("RNA:SORT", requested=REQUEST),
        sized("RNA:RAISED", requested=Requested(1, 500 * MIB, 600)),
        sized("RNA:BINS", requested=REQUEST, instances=2, measured=Measured(outcome=["succeeded", "failed"])),
        sized(
            "RNA:FETCH",
            requested=REQUEST,
            measured=Measured(outcome=["failed", "succeeded"], instance=[0, 0]),
        ),
        unsized("RNA:NEW", REQUEST),
    ],
    "capped": [
        sized("BIG", 64, 9000, 30),
        sized("NEAR", 2, 1500, 50),
        sized("CUT", 2, 1500, requested=REQUEST),
        unsized("NEW", REQUEST),
    ],
    "namesakes": [
        *(sized("FASTQC", 1), sized("QC:FASTQC", 2), unsized("TRIM:FASTQC", REQUEST)),
        *(sized("SORT"), unsized("SUB:SORT")),
    ],
    "names": [sized(name, cores) for cores, name in enumerate(AWKWARD_NAMES, 1)],
}
BYSTANDERS = ["ALIGN", "RNA:ALIGN_2", "OTHER:RNA:ALIGN", "a-b", "x"]


@pytest.fixture(scope="module")
def processes():
    cases = {
        label: {
            "config": config(
                "nextflow", *pairs, caps=Caps(8, 4000 * MIB, 7200) if label == "capped" else None
            ),
            "names": [task.id for task, _ in pairs] + BYSTANDERS,
        }
        for label, pairs in CASES.items()
    }
    return json.loads(run_groovy(Path(__file__).with_name("evaluate_config.groovy"), input=json.dumps(cases)))


def test_memory_and_time_grow_on_each_retry(processes):
    assert processes["plain"]["RNA:ALIGN"] == {
        "selectors": 1,
        "cpus": 2,
        "memory": [1000, 2000, 3000, 4000],
        "time": [30, 60, 90, 120],
        "errorStrategy": ["retry", "retry", "retry", "finish"],
        "maxRetries": 3,
        "afterError": ANY,
        "afterLabelledError": ANY,
    }


def test_a_retry_gets_at_least_the_old_request(processes):
    assert processes["plain"]["RNA:SORT"]["memory"] == [1000, 64_000, 64_000, 64_000]
    assert processes["plain"]["RNA:SORT"]["time"] == [30, 60, 90, 120]


def test_an_error_that_comes_again_under_the_old_request_ends_the_retries(processes):
    assert processes["plain"]["RNA:SORT"]["afterError"][:2] == ["retry", "finish"]
    assert processes["plain"]["RNA:SORT"]["errorStrategy"] == ["retry", "retry", "retry", "finish"]


def test_a_process_labelled_error_ignore_is_ignored_once_it_has_had_its_old_request(processes):
    assert processes["plain"]["RNA:SORT"]["afterLabelledError"][:2] == ["retry", "ignore"]


@pytest.mark.parametrize("name", ["RNA:ALIGN", "RNA:FETCH"])
def test_an_error_has_every_attempt_if_the_old_request_is_unknown_or_a_retry_has_helped(processes, name):
    assert processes["plain"][name]["afterError"] == ["retry", "retry", "retry", "finish"]


def test_a_request_from_an_earlier_config_keeps_its_retries(processes):
    assert processes["plain"]["RNA:RAISED"]["errorStrategy"][0] == "retry"


def test_a_process_whose_failures_are_ignored_is_not_cut_as_a_kill_would_pass_unseen(processes):
    bins = processes["plain"]["RNA:BINS"]
    assert set(bins) == {"selectors", "cpus", "memory", "time"}
    assert (bins["cpus"], bins["memory"][0], bins["time"][0]) == (12, 64_000, 60)


def test_processes_without_evidence_are_left_alone(processes):
    assert processes["plain"]["RNA:NEW"] == {"selectors": 0}
    assert not any(case[name]["selectors"] for case in processes.values() for name in BYSTANDERS)


def test_no_attempt_passes_a_cap(processes):
    big, near, new = (processes["capped"][name] for name in ("BIG", "NEAR", "NEW"))
    assert (big["cpus"], big["memory"]) == (new["cpus"], new["memory"]) == (8, [4000] * 4)
    assert (near["memory"], near["time"]) == ([1500, 3000, 4000, 4000], [50, 100, 120, 120])
    assert processes["capped"]["CUT"]["memory"] == [1500, 4000, 4000, 4000]


def test_a_bare_name_does_not_resize_its_namesakes_in_subworkflows(processes):
    found = processes["namesakes"]
    assert [found[name]["cpus"] for name in ("FASTQC", "QC:FASTQC", "TRIM:FASTQC")] == [1, 2, 12]
    assert not {"cpus", "memory", "time"} & set(found["SUB:SORT"])


def test_each_selector_matches_only_its_own_process_whatever_the_name(processes):
    for cores, name in enumerate(AWKWARD_NAMES, 1):
        assert (processes["names"][name]["selectors"], processes["names"][name]["cpus"]) == (1, cores), name
