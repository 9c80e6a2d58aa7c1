import pytest

from tests.curation.curating import audit_log, open_flags, post
from tests.plans import run, runs
from tests.visiting import act, signed_in, text
from tracehub.accounts.models import AuditEntry
from tracehub.curation import flags
from tracehub.traces.models import Withdrawal


@pytest.fixture(params=["admin", "api"])
def decide(request, staff, admin_site):
    def by_admin(action, ids, reason):
        act(admin_site, "traces/trace", action, *ids, reason=reason)

    def by_api(action, ids, reason):
        staff.send("POST", f"admin/traces/{action}/", {"ids": ids, "reason": reason})

    return by_admin if request.param == "admin" else by_api


def report(person, trace, reason="Looks made up"):
    return person.send("POST", f"traces/{trace}/report/", {"reason": reason})


def test_quarantine_takes_traces_out_of_answers_until_they_are_restored(owner, outsider, staff, decide):
    ids = owner.upload(*runs(2))["trace_ids"]
    decide("quarantine", ids, "Wrong unit")
    assert outsider.traces() == []
    assert outsider.estimate(run())["runtime_s"] is None
    assert {trace["quarantine_reason"] for trace in owner.traces()} == {"Wrong unit"}
    assert Withdrawal.objects.count() == 2
    decide("restore", ids, "Our mistake")
    assert len(outsider.traces()) == 2
    assert audit_log(staff) == [("staff", "quarantine", "Wrong unit"), ("staff", "restore", "Our mistake")]


def test_each_owner_learns_why_their_own_traces_were_deleted(owner, teammate, outsider, decide):
    mine, theirs = owner.upload(*runs(2))["trace_ids"], outsider.upload(run())["trace_ids"]
    decide("delete", mine + theirs, "<b>Spam</b>")
    assert owner.traces() == []
    [notice] = teammate.get("notices/")["results"]
    assert (notice["action"], notice["reason"], sorted(notice["trace_ids"])) == (
        "deleted",
        "<b>Spam</b>",
        sorted(mine),
    )
    page = signed_in(owner).get("/account/notices/").content.decode()
    assert "2 traces deleted" in page
    assert "&lt;b&gt;Spam" in page
    assert theirs[0] not in page


@pytest.mark.parametrize("action", ["quarantine", "delete"])
def test_nothing_happens_without_a_reason_or_to_a_private_trace(owner, staff, decide, action):
    decide(action, owner.upload(run("shared"))["trace_ids"], " ")
    decide(action, owner.upload(run("hidden"), options="visibility=private")["trace_ids"], "A guess")
    assert [trace["quarantined"] for trace in owner.traces()] == [False, False]
    assert audit_log(staff) == owner.get("notices/")["results"] == []


def test_a_decision_names_its_traces_in_exactly_one_way(owner, outsider, staff):
    owner.upload(*runs(3))
    outsider.upload(run())
    post(staff, "traces/delete/", {"reason": "All?"}, status=400)
    post(staff, "traces/delete/", {"reason": "Which?", "ids": [], "contributor": "owner"}, status=400)
    assert post(staff, "traces/quarantine/", {"reason": "Test data", "contributor": "owner"}) == {
        "changed": 3
    }
    assert len(staff.get("admin/traces/?quarantined=true")["results"]) == 3


def test_the_admin_asks_before_it_acts_on_all_that_match(owner, outsider, admin_site):
    first, *_ = owner.upload(*runs(12))["trace_ids"]
    outsider.upload(run())
    form = {"action": "delete", "_selected_action": first, "select_across": 1, "index": 0}
    assert "and 2 more" in text(admin_site.post("/admin/traces/trace/?q=owner", form))
    assert len(outsider.traces()) == 13
    page = act(admin_site, "traces/trace", "delete", first, query="q=owner", select_across=1, reason="Copies")
    assert "12 traces were deleted" in page
    assert len(outsider.traces()) == 1


def test_a_report_joins_the_queue_and_closes_with_the_quarantine(owner, outsider, staff, admin_site):
    trace, _ = owner.upload(*runs(2))["trace_ids"]
    report(outsider, trace, "First thought")
    assert report(outsider, trace).status_code == 204
    [flag] = open_flags(staff)
    assert (flag["reporter"], flag["summary"]) == ("outsider", "Looks made up")
    assert "1</strong> flag to review" in text(admin_site.get("/admin/"))
    assert (
        text(admin_site.get(f"/admin/traces/trace/?flag={flag['id']}")).count('name="_selected_action"') == 1
    )
    assert "1 trace was quarantined" in act(
        admin_site, "curation/flag", "quarantine", flag["id"], reason="Agreed"
    )
    assert open_flags(staff) == []
    assert "outsider" not in str(owner.get("notices/"))
    assert "1 trace was restored" in act(
        admin_site, "curation/flag", "restore", flag["id"], reason="It is real"
    )


def test_one_member_cannot_fill_the_queue(owner, outsider, monkeypatch):
    monkeypatch.setattr(flags, "MAX_OPEN_REPORTS", 2)
    assert [report(outsider, trace).status_code for trace in owner.upload(*runs(3))["trace_ids"]] == [
        204,
        204,
        409,
    ]


def test_a_private_trace_cannot_be_reported(owner, outsider):
    [trace] = owner.upload(run(), options="visibility=private")["trace_ids"]
    assert (report(outsider, trace).status_code, report(owner, trace).status_code) == (404, 409)


def test_the_audit_log_cannot_be_changed(owner, staff):
    post(staff, "traces/delete/", {"ids": owner.upload(run())["trace_ids"], "reason": "Spam"})
    entry = AuditEntry.objects.get()
    for tamper in (
        entry.delete,
        AuditEntry.objects.all().delete,
        lambda: AuditEntry.objects.update(reason=""),
    ):
        with pytest.raises(TypeError, match="append-only"):
            tamper()
    staff.user.delete()
    assert AuditEntry.objects.get().actor == "staff"


def test_a_flag_reads_as_its_traces_now_are(owner, outsider, staff, admin_site):
    [trace] = owner.upload(run())["trace_ids"]
    outsider.send("POST", f"traces/{trace}/report/", {"reason": "Odd"})
    flag = open_flags(staff)[0]["id"]
    for action, status in (
        ("quarantine", "Quarantined"),
        ("restore", "Restored"),
        ("quarantine", "Quarantined"),
    ):
        act(admin_site, "curation/flag", action, flag, reason=f"We {action} it.")
        assert f'"readonly">{status}<' in text(admin_site.get(f"/admin/curation/flag/{flag}/change/"))
    post(staff, "traces/restore/", {"ids": [trace], "reason": "Fine after all"})
    assert staff.get(f"admin/flags/{flag}/")["status"] == "restored"
