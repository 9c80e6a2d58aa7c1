from unittest.mock import ANY

import yaml

from tests.exports.answers import AWKWARD_NAMES, config, sized, unsized
from tracehub.exports import Caps
from tracehub.workflow.types import Requested
from tracehub.workflow.units import MIB


def profile(*pairs, **options):
    return yaml.safe_load(config("snakemake", *pairs, **options))


def by_attempt(expression):
    return [eval(expression, {"attempt": attempt}) for attempt in range(1, 5)]


def test_a_profile_counts_decimal_megabytes_and_minutes():
    assert profile(sized("align"), unsized("new", Requested(4, 1e9))) == {
        "retries": 3,
        "set-threads": {"align": 2},
        "set-resources": {"align": {"mem_mb": "1049 * attempt", "runtime": "30 * attempt"}},
    }


def test_a_retry_gets_at_least_the_old_request_and_at_most_the_cap():
    rule = sized("align", requested=Requested(memory=20e9))
    resources = profile(rule, caps=Caps(runtime_s=4000))["set-resources"]["align"]
    assert by_attempt(resources["mem_mb"]) == [1049, 20_000, 20_000, 20_000]
    assert by_attempt(resources["runtime"]) == [30, 60, 66, 66]


def test_a_profile_without_any_evidence_is_still_a_mapping():
    assert profile(unsized("new")) == {"retries": 3}


def test_names_stay_text_and_those_that_would_become_options_are_left_out():
    found = profile(*map(sized, AWKWARD_NAMES), sized("a:threads"))
    expected = [name for name in AWKWARD_NAMES if name not in ("-x", "a=b", "x\u2028y", "x\x85y")]
    assert list(found) == ["retries", "set-threads", "set-resources"]
    assert list(found["set-threads"]) == list(found["set-resources"]) == expected


def test_a_request_that_no_measurement_bears_on_is_left_to_the_snakefile():
    from_dry_run = sized("align", cores=1, mib=1000, requested=Requested(1, 1000 * MIB, 7200))
    assert profile(from_dry_run) == {"retries": 3, "set-resources": {"align": {"runtime": ANY}}}
    assert (
        by_attempt(profile(from_dry_run, caps=Caps(memory=5e8))["set-resources"]["align"]["mem_mb"])[0] == 500
    )


def test_a_workflow_that_asks_for_memory_by_the_core_gets_it_so():
    resources = profile(sized("align"), metadata={"memory_per_core": True})["set-resources"]["align"]
    assert eval(resources["mem_mb_per_cpu"], {"attempt": 2, "threads": 2}) == 1049
