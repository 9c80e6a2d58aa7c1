import pytest

from tests.history.nightly import HOUR, START, history, listed, night, nights
from tests.people import refresh
from tests.plans import per_sample_run

NAMES = "task_names=true"


def expected(found):
    """Oldest first."""
    return [run["expected_runtime_s"] and run["expected_runtime_s"]["p50"] for run in reversed(found["runs"])]


def test_a_run_is_estimated_from_the_runs_before_it_alone(owner):
    owner.upload(*nights(2), *[night(day, every={"seconds": 3 * HOUR}) for day in range(2, 8)])
    refresh()
    found = history(owner)
    assert expected(found)[:3] == [None, *[pytest.approx(4 * HOUR, rel=0.02)] * 2]
    assert [run["earlier_runs"] for run in found["runs"]] == [7, 6, 5, 4, 3, 2, 1, 0]
    assert found["accuracy"]["runs"] == 7


def test_a_run_that_had_not_ended_informs_no_estimate(owner):
    owner.upload(night(0), night(1, started_at=START + HOUR))
    assert expected(history(owner)) == [None, None]


def test_runs_with_no_start_go_by_the_order_in_which_they_were_sent(owner):
    owner.upload(*[night(day, started_at=None, every={"seconds": (day + 1) * HOUR}) for day in range(4)])
    found = history(owner)
    assert found["recent_runtimes_s"] == [hours * HOUR for hours in (4, 8, 12, 16)]
    assert expected(found)[1] == pytest.approx(4 * HOUR, rel=0.02)


def test_a_withdrawn_run_leaves_the_later_estimates(owner):
    first, _ = owner.upload(*nights(2))["trace_ids"]
    assert expected(history(owner))[1]
    owner.send("DELETE", f"traces/{first}/")
    assert expected(history(owner)) == [None]


def test_a_larger_run_is_expected_to_take_longer(owner):
    sizes = (8, 8, 8, 32)
    owner.upload(
        *[per_sample_run(str(day), size, started_at=START + day * 86_400) for day, size in enumerate(sizes)]
    )
    last = history(owner)["last_run"]
    assert last["expected_runtime_s"]["p50"] == pytest.approx(last["runtime_s"], rel=0.2)
    assert last["regressions"] == []


def test_waste_and_kills_add_up_over_the_runs(owner):
    owner.upload(night(0), night(1, align={"killed_at": 2}), options=NAMES)
    found = history(owner)
    # Eight hours at 4 of 16 GiB and 1 of 4 cores, and half an hour of 2 GiB and 4 cores that was lost.
    assert (found["usage"]["memory"]["wasted"], found["usage"]["cpu"]["wasted"]) == (8 * 12 + 1, 8 * 3 + 2)
    assert found["usage"]["out_of_memory"] == 1
    assert (found["tasks"][0]["task_id"], found["tasks"][0]["killed"]) == ("NIGHTLY:ALIGN", 1)


def test_a_resumed_run_does_not_pay_for_its_cached_tasks_again(owner):
    resumed = night(1, resumed=True)
    for task in resumed["tasks"][:3]:
        task["measured"]["cached"] = [True]
    owner.upload(night(0), resumed)
    assert history(owner)["usage"]["memory"]["held"] == 5 * 16


@pytest.mark.parametrize(
    ("align", "gib_hours", "core_hours"),
    [
        ({}, 0, 0),
        ({"memory": 6, "cores": 2}, 16 - 6, 4 - 2),
        ({"memory": 64, "cores": 8}, 0, 0),
        ({"killed_at": 2, "memory": 16}, -1, 0),
        ({"memory": 4, "peak": 1}, 0, 0),
        ({"memory": 2, "peak": 1}, 4 - 2, 0),
    ],
    ids=["kept", "lowered", "raised", "lowered too far", "a smaller input", "a smaller input, lowered"],
)
def test_savings_are_those_of_requests_below_the_first_runs(owner, align, gib_hours, core_hours):
    owner.upload(night(0), night(1, align=align))
    found = history(owner)
    assert found["saved"] == found["last_run"]["saved"] == {"core_hours": core_hours, "gib_hours": gib_hours}


def test_a_test_run_neither_sets_the_first_requests_nor_saves_anything(owner):
    test = {"test_profile": True, "every": {"memory": 6}}
    owner.upload(night(0, **test), night(1), night(2, **test), night(3, align={"memory": 8}))
    assert history(owner)["saved"]["gib_hours"] == 16 - 8


def test_a_slow_growth_is_drift_though_no_single_run_is_a_regression(owner):
    owner.upload(*[night(day, align={"seconds": HOUR * 1.06**day}) for day in range(14)], options=NAMES)
    found = history(owner)
    assert not any(run["regressions"] for run in found["runs"])
    assert [(each["task_id"], each["measure"]) for each in found["drift"]] == [("NIGHTLY:ALIGN", "runtime_s")]


def test_one_odd_run_is_no_drift_and_three_runs_are_too_few_to_tell(owner):
    owner.upload(*nights(3))
    assert history(owner)["drift"] is None
    owner.upload(night(3), night(4), night(5, align={"seconds": 5 * HOUR, "peak": 12}))
    assert history(owner)["drift"] == []


def test_older_runs_are_on_further_pages(owner):
    owner.upload(*nights(53, steps=("load", "sum")))
    found = history(owner, page=9)
    assert (found["page"], found["pages"]) == (2, 2)
    assert [run["earlier_runs"] for run in found["runs"]] == [2, 1, 0]


def config(person, options=""):
    return person.send("GET", f"workflow-histories/{listed(person)[0]['id']}/config/?{options}")


def test_one_upload_with_names_gives_a_workflow_its_config(owner):
    owner.upload(night(1), night(2))
    assert "pseudonyms" in config(owner).json()["no_config"]
    owner.upload(night(0), options=NAMES)
    assert "withName: 'NIGHTLY:ALIGN'" in config(owner).json()["text"].replace("^", "").replace("$", "")
    assert config(owner, "engine=slurm").status_code == 409


@pytest.mark.parametrize(
    ("earlier", "gigabytes", "hours", "is_worse"),
    [(1, 10, 6, True), (1, 5, 20, False), (3, 5, 1.3, False), (3, 5, 20, True)],
)
def test_a_run_of_a_new_size_needs_more_history_and_a_wider_gap(owner, earlier, gigabytes, hours, is_worse):
    last = night(9, align={"seconds": hours * HOUR}, metadata={"input_bytes": gigabytes * 1e9})
    owner.upload(*nights(earlier, metadata={"input_bytes": 10e9}), last)
    assert bool(history(owner)["last_run"]["regressions"]) == is_worse
