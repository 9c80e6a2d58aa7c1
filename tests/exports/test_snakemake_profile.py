from unittest.mock import ANY

import pytest
import yaml

from tests.exports.answers import AWKWARD_NAMES, config, kept, sized, unsized
from tracehub.exports import Caps
from tracehub.workflow.types import Measured, Requested
from tracehub.workflow.units import GIB, MIB


def profile(*pairs, **options):
    return yaml.safe_load(config("snakemake", *pairs, **options))


def resources(*pairs, **options):
    return profile(*pairs, **options)["set-resources"]["align"]


def by_attempt(expression, **names):
    return [eval(expression, {"attempt": attempt, **names}) for attempt in range(1, 5)]


def test_a_profile_counts_minutes_and_decimal_megabytes_with_room_for_snakemake():
    assert profile(sized("align"), unsized("new", Requested(4))) == {
        "retries": 3,
        "set-threads": {"align": 2},
        "set-resources": {"align": {"mem_mb": "1299 * attempt", "runtime": "30 * attempt"}},
    }


def test_the_room_for_snakemake_raises_no_request_that_was_enough():
    rule = sized("align", requested=Requested(memory=1.1e9), measured=Measured(memory_peak=[8e8]))
    assert by_attempt(resources(rule)["mem_mb"]) == [1100] * 4


def test_a_retry_gets_at_least_the_old_request_and_at_most_the_cap():
    found = resources(sized("align", requested=Requested(memory=20e9)), caps=Caps(runtime_s=4000))
    assert by_attempt(found["mem_mb"]) == [1299, 20_000, 20_000, 20_000]
    assert by_attempt(found["runtime"]) == [30, 60, 66, 66]


@pytest.mark.parametrize("rule", [sized("align", mib=3000), unsized("align", Requested(memory=2.1e9))])
def test_the_cap_holds_where_the_executor_takes_megabytes_for_mebibytes(rule):
    assert by_attempt(resources(rule, caps=Caps(memory=2 * GIB))["mem_mb"]) == [2048] * 4


def test_a_profile_without_any_evidence_is_still_a_mapping():
    assert profile(unsized("new")) == {"retries": 3}


def test_names_stay_text_and_those_that_would_become_options_are_left_out():
    found = profile(*map(sized, AWKWARD_NAMES), sized("a:threads"))
    expected = [name for name in AWKWARD_NAMES if name not in ("-x", "a=b", "x\u2028y", "x\x85y")]
    assert list(found) == ["retries", "set-threads", "set-resources"]
    assert list(found["set-threads"]) == list(found["set-resources"]) == expected


def test_a_request_that_no_measurement_bears_on_is_left_to_the_snakefile():
    request = Requested(1, 1000 * MIB, 7200)
    for rule in (
        sized("align", cores=1, mib=1000, requested=request),
        kept("align", request, "cpu", "memory"),
    ):
        assert profile(rule) == {"retries": 3, "set-resources": {"align": {"runtime": ANY}}}
        assert by_attempt(resources(rule, caps=Caps(memory=500 * MIB))["mem_mb"])[0] == 500


def test_a_workflow_that_asks_for_memory_by_the_core_gets_it_so():
    found = resources(sized("align"), metadata={"memory_per_core": True})
    assert by_attempt(found["mem_mb_per_cpu"], threads=2)[1] == 1299


@pytest.mark.parametrize(("keeping", "cores", "each"), [("memory", 2, 8000), ("cpu", 8, 162)])
def test_cpus_per_task_is_set_and_memory_is_divided_among_those_cpus(keeping, cores, each):
    rule = kept("align", Requested(8, 16e9), keeping)
    found = resources(rule, metadata={"memory_per_core": True, "cpus_per_task": True})
    assert (found["cpus_per_task"], by_attempt(found["mem_mb_per_cpu"], threads=1)[0]) == (cores, each)


def test_snakemake_7_gets_plain_numbers_with_the_margin_that_a_retry_cannot_add():
    rule = sized("align", requested=Requested(8, 16e9, 2700))
    assert profile(rule, metadata={"snakemake_version": 7}) == {
        "restart-times": 3,
        "set-threads": ["align=2"],
        "set-resources": ["align:mem_mb=2598", "align:runtime=45"],
    }
    assert "set-resources" not in profile(rule, metadata={"snakemake_version": 5})
