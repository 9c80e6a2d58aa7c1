import json
from pathlib import Path

import pytest

from tests.exports.answers import AWKWARD_NAMES, config, kept, sized, unsized
from tests.groovy import run_groovy
from tracehub.exports import Caps
from tracehub.workflow.types import Measured, Requested
from tracehub.workflow.units import MIB

REQUEST = Requested(12, 64_000 * MIB, 3600)
LARGEST = Requested(16, 200_000 * MIB, 36_000)
RESOURCES = {"cpus", "memory", "time"}
OWN = ("ignore", "IGNORE", "finish", "retry")
SURVIVED = {"requested": REQUEST, "instances": 2, "measured": Measured(outcome=["succeeded", "failed"])}
CASES = {
    "ignoring": [
        *(sized("A", **SURVIVED), sized("B", **SURVIVED), sized("C", requested=REQUEST)),
        sized("RAISED", requested=Requested(1, 500 * MIB, 600)),
    ],
    "plain": [
        sized("RNA:SORT", requested=REQUEST),
        sized("RNA:RAISED", requested=Requested(1, 500 * MIB, 600)),
        sized("RNA:BINS", **SURVIVED),
        sized("RNA:FLOORED", retry_mib=9000),
        kept("RNA:HALF", REQUEST, "memory", "cpu"),
        unsized("RNA:NEW", LARGEST),
        *(sized(f"OWN:{strategy}", requested=REQUEST) for strategy in (*OWN, "closure")),
    ],
    "unrequested": [sized("RNA:ALIGN"), sized("OWN:ignore")],
    "flaky": [
        sized("FETCH", requested=REQUEST, measured=Measured(outcome=["failed", "succeeded"], instance=[0, 0]))
    ],
    "bounded": [sized("NEAR", 2, 30_000, requested=REQUEST), sized("ABOVE", 2, 100_000, requested=REQUEST)],
    "capped": [
        sized("BIG", 64, 9000, 30),
        sized("NEAR", 2, 1500, 50),
        sized("CUT", 2, 1500, requested=REQUEST),
        unsized("NEW", REQUEST),
    ],
    "aliases": [
        *(sized("FASTQC", 1, requested=REQUEST), sized("QC:FASTQC", 2), unsized("TRIM:FASTQC", REQUEST)),
        *(unsized("FASTQC_TRIM", LARGEST), sized("SORT"), unsized("SUB:SORT")),
        *(sized("BWA_MEM"), unsized("SUB:BWA_MEM_TUMOR"), sized("BWA_ME")),
    ],
    "names": [sized(name, cores, requested=REQUEST) for cores, name in enumerate(AWKWARD_NAMES, 1)],
}
BYSTANDERS = ["ALIGN", "RNA:ALIGN_2", "OTHER:RNA:ALIGN", "a-b", "x"]
DECLARED = {
    **{name: {} for name in BYSTANDERS},
    **{f"OWN:{name}": {"own": {"errorStrategy": name}} for name in OWN},
    "OWN:closure": {"script": "[errorStrategy: { task.exitStatus == 1 ? 'ignore' : 'finish' }]"},
    "FASTQC_TRIM": {"original": "FASTQC"},
    "UNSEEN:QUALITY": {"original": "FASTQC"},
    "SUB:BWA_MEM_TUMOR": {"original": "BWA_MEM"},
}

PIPELINES = {
    "process.errorStrategy = 'ignore'": ["retry", "ignore", "ignore", "ignore"],
    "process { errorStrategy = { params.lenient && task.exitStatus == 1 ? 'ignore' : 'finish' } }": [
        *("retry", "ignore", "ignore", "ignore")
    ],
    "process { maxRetries = 2; errorStrategy = { task.attempt <= maxRetries ? 'retry' : 'ignore' } }": [
        *("retry", "retry", "retry", "ignore")
    ],
    "process { maxRetries = 5; errorStrategy = 'retry' }": ["retry"] * 4,
    "process.errorStrategy = 'retry'": ["retry", "retry", "finish", "finish"],
    "profiles { standard { process.errorStrategy = 'IGNORE' } }": ["retry", "ignore", "ignore", "ignore"],
    "profiles { other { process.errorStrategy = 'ignore' } }": ["retry", "finish", "finish", "finish"],
    "process.errorStrategy = 'terminate'": ["retry", "finish", "finish", "finish"],
    "what no parser reads {": ["retry", "finish", "finish", "finish"],
}


@pytest.fixture(scope="module")
def processes():
    cases = {
        label: {
            "config": config(
                "nextflow", *pairs, caps=Caps(8, 4000 * MIB, 7200) if label == "capped" else None
            ),
            "processes": {task.id: {} for task, _ in pairs} | DECLARED,
        }
        for label, pairs in CASES.items()
    }
    for pipeline in PIPELINES:
        cases[pipeline] = cases["plain"] | {"pipeline": pipeline, "processes": {"RNA:SORT": {}} | DECLARED}
    return json.loads(run_groovy(Path(__file__).with_name("evaluate_config.groovy"), input=json.dumps(cases)))


def test_memory_and_time_grow_on_each_retry(processes):
    retries = ["retry", "retry", "retry", "finish"]
    assert processes["unrequested"]["RNA:ALIGN"] == {
        "selectors": 1,
        "cpus": 2,
        "memory": [1000, 2000, 3000, 4000],
        "time": [30, 60, 90, 120],
        "maxRetries": 3,
        **dict.fromkeys(["afterKill", "afterTimeout", "afterError"], retries),
    }


def test_a_retry_gets_at_least_the_old_request_or_what_the_estimate_says(processes):
    assert processes["plain"]["RNA:SORT"]["memory"] == [1000, 64_000, 64_000, 64_000]
    assert processes["plain"]["RNA:SORT"]["time"] == [30, 60, 90, 120]
    assert processes["plain"]["RNA:FLOORED"]["memory"] == [1000, 9000, 9000, 9000]


def test_an_error_that_comes_again_under_the_old_request_ends_the_retries(processes):
    assert processes["plain"]["RNA:SORT"]["afterError"][:2] == ["retry", "finish"]
    assert processes["plain"]["RNA:RAISED"]["afterKill"] == ["retry", "retry", "retry", "finish"]


@pytest.mark.parametrize(("pipeline", "actions"), PIPELINES.items())
def test_the_pipelines_own_default_has_the_last_word_though_the_run_never_used_it(
    processes, pipeline, actions
):
    assert [processes[pipeline][name]["afterError"] for name in ("RNA:SORT", "ALIGN")] == [actions, actions]


def test_an_error_has_every_attempt_if_a_retry_has_helped(processes):
    assert processes["flaky"]["FETCH"]["afterError"] == ["retry", "retry", "retry", "finish"]


@pytest.mark.parametrize("strategy", ["ignore", "IGNORE", "finish"])
def test_a_process_keeps_a_strategy_that_the_run_never_used_and_is_not_cut_under_it(processes, strategy):
    process = processes["plain"][f"OWN:{strategy}"]
    assert (process["afterError"][0], process["memory"][0], process["time"][0]) == (strategy, 64_000, 60)


def test_a_process_is_not_cut_under_a_closure_of_its_own_which_may_not_retry_a_kill(processes):
    process = processes["plain"]["OWN:closure"]
    assert (process["afterError"][0], process["memory"][0], process["time"][0]) == ("ignore", 64_000, 60)


def test_a_pipeline_that_ignored_several_processes_keeps_its_default_and_is_only_raised(processes):
    found = processes["ignoring"]
    assert all(
        process["maxRetries"] is process["afterError"][0] is None for process in [found["A"], found["C"]]
    )
    assert not RESOURCES & set(found["C"])
    assert found["RAISED"]["memory"][0] == 1000


def test_a_process_that_retries_by_itself_is_cut(processes):
    assert processes["plain"]["OWN:retry"]["memory"][:2] == [1000, 64_000]


def test_a_process_with_one_attempt_and_no_known_request_starts_with_the_most(processes):
    assert processes["unrequested"]["OWN:ignore"]["memory"][0] == 4000


def test_a_process_whose_failure_the_run_survived_is_not_cut_and_still_ignored(processes):
    bins = processes["plain"]["RNA:BINS"]
    assert not RESOURCES & set(bins)
    assert bins["afterError"][:2] == ["retry", "ignore"]


def test_kept_requests_and_other_processes_are_left_alone(processes):
    assert RESOURCES & set(processes["plain"]["RNA:HALF"]) == {"time"}
    assert not processes["plain"]["RNA:NEW"]["selectors"]
    assert not any(case[name]["selectors"] for case in processes.values() for name in BYSTANDERS)


def test_retries_end_at_the_most_that_was_granted(processes):
    near = processes["bounded"]["NEAR"]
    assert (near["memory"], near["time"]) == ([30_000, 64_000, 64_000, 64_000], [30, 60, 60, 60])
    assert near["afterKill"][:2] == near["afterTimeout"][:2] == ["retry", "finish"]


def test_a_need_above_every_grant_is_met_and_has_one_larger_retry(processes):
    above = processes["bounded"]["ABOVE"]
    assert (above["memory"][:2], above["afterKill"][:2]) == ([100_000, 125_000], ["retry", "finish"])


def test_no_attempt_passes_a_cap(processes):
    big, near, new = (processes["capped"][name] for name in ("BIG", "NEAR", "NEW"))
    assert (big["cpus"], big["memory"]) == (new["cpus"], new["memory"]) == (8, [4000] * 4)
    assert (near["memory"], near["time"]) == ([1500, 3000, 4000, 4000], [50, 100, 120, 120])
    assert processes["capped"]["CUT"]["memory"] == [1500, 4000, 4000, 4000]


def test_a_bare_name_does_not_resize_its_namesakes_or_its_aliases(processes):
    found = processes["aliases"]
    names = ("FASTQC", "QC:FASTQC", "TRIM:FASTQC", "FASTQC_TRIM", "UNSEEN:QUALITY")
    assert [found[name]["cpus"] for name in names] == [1, 2, 12, 16, 12]
    assert [found[name]["memory"][0] for name in names] == [1000, 1000, 64_000, 200_000, 64_000]
    assert not RESOURCES & {*found["SUB:SORT"], *found["SUB:BWA_MEM_TUMOR"]}
    assert found["BWA_ME"]["cpus"] == 2


def test_each_selector_matches_only_its_own_process_whatever_the_name(processes):
    for cores, name in enumerate(AWKWARD_NAMES, 1):
        found = processes["names"][name]
        assert (found["selectors"], found["cpus"], found["memory"][0]) == (1, cores, 1000), name
