import time

import pytest

from tests.curation.curating import open_flags, post, unmeasured
from tests.people import refresh
from tests.plans import run, runs, task
from tracehub.curation import inspection
from tracehub.curation.floods import FLOOD_RUNS
from tracehub.curation.impossible import impossibilities
from tracehub.curation.models import Flag, Inspection
from tracehub.demo.simulator import simulate
from tracehub.formats import native
from tracehub.traces.changes import withdraw
from tracehub.traces.models import Trace


def impossible(run_id="odd"):
    return run(run_id, tasks=[task("a", runtime_s=9000)])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ('"runtime_s": 60, "tasks": [{"id": "a", "runtime_s": 7200}]', "A task took 2h of a run of 1m."),
        ('"runtime_s": 864e5, "tasks": [{"id": "a"}]', "It ran for 1000d."),
        (
            '"started_at": "2999-01-01", "runtime_s": 5, "tasks": [{"id": "a"}]',
            "It started after it was uploaded.",
        ),
        (
            '"memory_unit": "machine_percent", "tasks": [{"id": "a", "measured": {"memory_peak": [null, 250]}}]',
            "An instance's memory was 250%.",
        ),
        ('"tasks": [{"id": "a", "measured": {"cpu_mean_cores": [1e9]}}]', "An instance used 1e+09 cores."),
    ],
)
def test_an_impossible_value_is_named(fields, cause):
    assert list(impossibilities(native.decode(f"{{{fields}}}".encode()), time.time())) == [cause]


def test_ordinary_runs_raise_no_flag(owner, staff):
    owner.upload(*simulate(30), run("resumed", 5, resumed=True, tasks=[task("a", runtime_s=9000)]))
    assert open_flags(staff) == []
    assert not Inspection.objects.exists()


def test_an_accounts_impossible_runs_are_one_flag_that_excludes_nothing(owner, outsider, staff):
    owner.upload(impossible("a"), impossible("b"), run())
    open_flags(staff)
    owner.upload(impossible("c"))
    [flag] = open_flags(staff)
    assert (flag["kind"], flag["contributor"], flag["trace_count"]) == ("impossible", "owner", 3)
    assert (
        staff.get(f"admin/flags/{flag['id']}/findings/")["results"][0]["detail"]
        == "A task took 2h 30m of a run of 10m."
    )
    assert len(outsider.traces()) == 4


def test_a_private_trace_is_flagged_only_while_it_is_shared(owner, staff):
    [trace] = owner.upload(impossible(), options="visibility=private")["trace_ids"]
    assert open_flags(staff) == []
    owner.send("PATCH", f"traces/{trace}/", {"visibility": "shared"})
    assert len(open_flags(staff)) == 1
    owner.send("PATCH", f"traces/{trace}/", {"visibility": "private"})
    assert open_flags(staff) == []


def test_a_dismissed_trace_is_not_flagged_again(owner, staff):
    [trace] = owner.upload(impossible())["trace_ids"]
    assert post(staff, f"flags/{open_flags(staff)[0]['id']}/dismiss/")["status"] == "dismissed"
    for visibility in ("private", "shared"):
        owner.send("PATCH", f"traces/{trace}/", {"visibility": visibility})
    assert open_flags(staff) == []


def test_a_flag_goes_with_its_last_trace(owner, staff):
    [trace] = owner.upload(impossible())["trace_ids"]
    open_flags(staff)
    owner.send("DELETE", f"traces/{trace}/")
    inspection.tidy_flags()
    assert not Flag.objects.exists()


def test_a_worker_that_dies_while_flagging_leaves_the_inspection_owed(owner, staff, monkeypatch):
    owner.upload(impossible())
    raise_flag = inspection.raise_flag

    def die(doubt):
        raise_flag(doubt)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(inspection, "raise_flag", die)
        with pytest.raises(SystemExit):
            inspection.inspect_portion()
    assert not Flag.objects.exists()
    assert [flag["trace_count"] for flag in open_flags(staff)] == [1]


def test_a_flood_is_one_flag_that_grows_until_it_is_dismissed(owner, staff):
    owner.upload(*runs(FLOOD_RUNS - 2), run("a decoy", 90_000))
    assert open_flags(staff) == []
    for prefix in ("second", "third"):
        owner.upload(*runs(5, 610, prefix))
        [flag] = open_flags(staff)
    assert (flag["kind"], flag["trace_count"]) == ("flood", FLOOD_RUNS + 9)
    post(staff, f"flags/{flag['id']}/dismiss/")
    owner.upload(*runs(5, prefix="fourth"))
    assert open_flags(staff) == []


def test_many_varied_runs_are_a_flood_only_where_they_drown_out_others(owner, outsider, staff):
    owner.upload(*(run(f"run-{number}", 400 + number) for number in range(FLOOD_RUNS)))
    assert open_flags(staff) == []
    outsider.upload(*runs(3))
    [flag] = open_flags(staff)
    assert flag["contributor"] == "owner"
    assert "beside 3 from all other accounts" in flag["summary"]


def test_far_outliers_are_found_after_a_refresh_and_as_they_come(owner, staff, monkeypatch):
    monkeypatch.setattr(inspection, "_PORTION", 20)
    owner.upload(*unmeasured(*runs(30), run("slow", 1500), run("early", 60_000)))
    assert open_flags(staff) == []
    refresh()
    inspection.inspect_portion()
    assert [(flag["kind"], flag["trace_count"]) for flag in open_flags(staff)] == [("outlier", 1)]
    assert not Inspection.objects.exists()
    owner.upload(run("late", 90_000))
    assert [flag["trace_count"] for flag in open_flags(staff)] == [2]


def test_a_flood_within_a_bulk_upload_is_flagged_once_the_upload_is_over(owner, staff, monkeypatch):
    monkeypatch.setattr(inspection, "_BULK", 100)
    owner.upload(*runs(FLOOD_RUNS), impossible())
    [last] = owner.upload(run("last"))["trace_ids"]
    assert [flag["kind"] for flag in open_flags(staff)] == ["impossible"]
    withdraw(Trace.objects.filter(pk=last))
    assert {flag["kind"]: flag["trace_count"] for flag in open_flags(staff)}["flood"] == FLOOD_RUNS
    assert not Inspection.objects.exists()
