import pytest

from tests.formats.engine_files import read_files
from tests.frontend.reading import Visitor, change, dropped
from tests.naming.reports import NAMES, TOOLS, names_in, report, seen_by, send
from tests.people import refresh, work_off_queues
from tracehub.traces.models import ToolUse, Trace, Withdrawal
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.outcomes import as_plan

NAMED, BARE = (NAMES, TOOLS), ({}, [])


def opt_in(person, share=True):
    assert person.send("PATCH", "workspace/", {"share_names": share}).json()["share_names"] is share


def is_ticked(page, name):
    return "checked" in page.find("input", name=name)[0]


@pytest.mark.parametrize(
    ("chosen", "options", "seen"),
    [
        (None, "", BARE),
        (None, "tool_names=true", NAMED),
        (False, "", BARE),
        (True, "", NAMED),
        (True, "tool_names=false", BARE),
    ],
)
def test_an_upload_follows_the_workspace_unless_it_says_otherwise(
    owner, teammate, outsider, chosen, options, seen
):
    if chosen is not None:
        opt_in(owner, chosen)
    [pk] = send(teammate, report(), options)["trace_ids"]
    assert seen_by(outsider, pk) == seen
    assert b"rnaseq" not in bytes(Trace.objects.get().body)
    assert owner.get("workspace/")["share_names"] is chosen


def test_the_first_preview_explains_the_gain_and_later_ones_follow_the_choice(owner, outsider):
    mine = Visitor(owner)
    page = mine.get(mine.preview(report()))
    assert "gets a first estimate" in page.text
    assert "nf-core/rnaseq 3.14.0" in page.text
    assert not is_ticked(page, "tool_names")
    assert not is_ticked(page, "always")
    assert seen_by(outsider, *mine.upload(report(1))) == BARE
    assert seen_by(outsider, *mine.upload(report(2), always="on")) == NAMED
    page = mine.get(mine.preview(report(3)))
    assert is_ticked(page, "tool_names")
    assert not page.find("input", name="always")
    assert seen_by(outsider, *mine.upload(report(3))) == BARE
    assert owner.get("workspace/")["share_names"]


def test_a_teammate_cannot_choose_for_the_workspace(owner, teammate):
    theirs = Visitor(teammate)
    theirs.post("/workspace/switch/", {"workspace": owner.workspace.pk})
    assert not theirs.get(theirs.preview(report())).find("input", name="always")
    theirs.upload(report(), always="on")
    assert teammate.get("workspace/")["share_names"] is None
    assert not teammate.get("workspace/")["may_choose_names"]


def test_the_workspaces_page_chooses_and_the_estimate_page_stores_accordingly(owner, outsider):
    mine, address = Visitor(owner), f"/account/workspaces/{owner.workspace.pk}/names/"
    assert "Every upload shares them" in mine.post(address, {"share": "true"}).text
    page = mine.post("/estimate/", dropped(report()))
    assert is_ticked(page, "tool_names")
    mine.post("/estimate/", page.hidden | {"store": "1", "visibility": "shared", "tool_names": "on"})
    work_off_queues()
    assert seen_by(outsider, outsider.traces()[0]["id"]) == NAMED
    assert "only if it says so" in mine.post(address, {"share": "false"}).text


@pytest.mark.parametrize("typed", [{}, {"workflow": "rnaseq"}])
def test_a_plan_without_the_derived_name_is_answered_as_if_the_runs_had_none(owner, outsider, typed):
    opt_in(owner)
    for person in (owner, outsider):
        for number in range(3):
            send(person, report(number), "visibility=private")
    plan = with_typed(as_plan(read_files(report(9)).workflow), typed)
    assert owner.estimate(plan)["tasks"][0]["memory"]["recommended"] < 4 * 2**30
    assert owner.estimate(plan) == outsider.estimate(plan)


def test_a_traces_page_shows_its_names_and_takes_them_back(owner, outsider):
    opt_in(owner)
    mine, [pk] = Visitor(owner), send(owner, report())["trace_ids"]
    assert (
        "Tools' names FASTQC STAR_ALIGN Public pipeline nf-core/rnaseq 3.14.0"
        in mine.get(f"/traces/{pk}/").text
    )
    assert "Take back" not in Visitor(outsider).get(f"/traces/{pk}/").text
    stranger = {"engine": "nextflow", "tasks": [{"id": "qc", "tool": "FASTQC"}]}
    assert outsider.estimate(stranger)["tasks"][0]["runtime_s"]["p50"]

    page = change(mine, "unname", trace=pk, from_trace="1")

    assert "Took back the names of 1 trace" in page.text
    assert "Tools' names None Public pipeline None" in page.text
    assert seen_by(outsider, pk) == BARE
    assert not ToolUse.objects.exists()
    assert outsider.traces("workflow=nf-core/rnaseq") == []
    assert not outsider.estimate(stranger)["tasks"][0]["runtime_s"]["p50"]


def test_the_snapshot_that_learned_the_names_is_replaced(owner):
    opt_in(owner)
    ids = [send(owner, report(number))["trace_ids"][0] for number in range(6)]
    before = refresh().snapshot
    for pk in ids:
        owner.send("PATCH", f"traces/{pk}/", {"tool_names": False})
    assert Withdrawal.objects.count() == 6
    refresh()
    assert before.version not in [each["version"] for each in owner.get("models/")["results"]]
    assert "rnaseq" not in str(owner.get("clusters/"))
    assert not Withdrawal.objects.exists()


def test_names_that_were_taken_back_return_only_when_they_are_restored(owner, outsider):
    opt_in(owner)
    [pk] = send(owner, report())["trace_ids"]
    export = Visitor(owner).get(f"/traces/{pk}/trace.json").html.encode()
    assert names_in(owner.send("PATCH", f"traces/{pk}/", {"tool_names": False}).json()) == BARE
    for again in (send(owner, report()), owner.upload(export)):
        assert again["duplicates"] == 1
        assert "taken back from 1 run stay away" in str(again["problems"])
    assert seen_by(outsider, pk) == BARE
    assert owner.send("PATCH", f"traces/{pk}/", {"tool_names": True}).status_code == 400
    assert "restored the names" in str(send(owner, report(), "restore=true")["problems"])
    assert seen_by(outsider, pk) == NAMED


def test_a_preview_restores_names_only_where_that_is_ticked(owner, outsider):
    mine = Visitor(owner)
    [pk] = mine.upload(report(), tool_names="on")
    change(mine, "unname", trace=pk)
    mine.upload(report(), tool_names="on")
    assert seen_by(outsider, pk) == BARE
    [box] = mine.get(mine.preview(report())).find("input", name="restore")
    mine.upload(report(), tool_names="on", restore=box["value"])
    assert seen_by(outsider, pk) == NAMED


def test_a_named_export_loses_its_names_where_they_are_not_shared(owner, outsider):
    [pk] = send(owner, report(), "tool_names=true")["trace_ids"]
    export = Visitor(owner).get(f"/traces/{pk}/trace.json").html.encode()
    owner.send("DELETE", f"traces/{pk}/")
    assert seen_by(outsider, *outsider.upload(export)["trace_ids"]) == BARE
