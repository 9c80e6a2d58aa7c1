import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tests.curation.curating import open_flags, post
from tests.plans import run, runs, task
from tests.visiting import act, text
from tracehub.accounts.workspaces import invite
from tracehub.curation.admin import base
from tracehub.traces.models import Upload


def list_url(model):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")


def every_page(client):
    """Each list, and the page of each row in the table, whether the list shows it or not."""
    for model in admin.site._registry:
        yield text(client.get(list_url(model)))
        for pk in model._base_manager.values_list("pk", flat=True):
            response = client.get(f"{list_url(model)}{admin.utils.quote(pk)}/change/")
            assert response.status_code in (200, 302)
            # The message for a row that is not there repeats the id that was asked for.
            client.cookies.pop("messages", None)
            yield text(response)


def test_staff_see_nothing_private_on_any_page(owner, staff, admin_site):
    options = "tool_names=true&task_names=true"
    hidden = run(
        "MARKER", engine="marker", metadata={"MARKER": "MARKER"}, tasks=[task("MARKER", tool="MARKER")]
    )
    [private] = owner.upload(hidden, options=f"{options}&visibility=private")["trace_ids"]
    [shared] = owner.upload(run("MARKER", tasks=[task("MARKER", tool="fastqc")]), options=options)[
        "trace_ids"
    ]
    owner.send("PATCH", f"traces/{shared}/", {"tags": ["MARKER"]})
    failed = owner.upload(b"not a trace")
    assert failed["status"] == "failed"
    Upload.objects.filter(pk=failed["id"]).update(error="No workflow was found: MARKER")
    invite(owner=owner.member, note="MARKER")
    seen = "".join(every_page(admin_site))
    for model, pk in (("user", owner.user.pk), ("workspace", owner.workspace.pk)):
        seen += text(
            admin_site.post(f"/admin/accounts/{model}/", {"action": "delete", "_selected_action": pk})
        )
    seen += str([staff.get(f"admin/{route}/") for route in ("traces", "failures", "flags", "contributors")])
    assert shared in seen
    assert "fastqc" in seen
    pseudonym = owner.get("workspace/key/")["pseudonym_key"], owner.get(f"traces/{shared}/")["run_id"]
    assert [secret for secret in ("marker", private, *pseudonym) if secret.lower() in seen.lower()] == []


def test_a_hidden_column_cannot_be_probed_by_a_filter(admin_site):
    for probe in (
        "traces/upload/?error__contains=a",
        "traces/trace/?tags__icontains=a",
        "accounts/user/?password__gt=m",
    ):
        assert admin_site.get(f"/admin/{probe}").status_code == 400


def test_no_list_makes_more_queries_for_more_rows(person, staff, admin_site):
    def add_rows(name):
        member = person(name)
        odd = run(tasks=[task("a", runtime_s=9000, tool=name)])
        _, other = member.upload(odd, run("other"), options="tool_names=true")["trace_ids"]
        post(staff, "traces/quarantine/", {"ids": [other], "reason": name})
        post(staff, "metadata-keys/", {"name": name, "kind": "text"})
        invite(owner=member.member)
        open_flags(staff)

    def queries():
        counts = {}
        for url in ["/admin/", *map(list_url, admin.site._registry)]:
            with CaptureQueriesContext(connection) as captured:
                assert admin_site.get(url).status_code == 200
            counts[url] = len(captured)
        return counts

    add_rows("first")
    few = queries()
    add_rows("second")
    add_rows("third")
    assert queries() == few


def test_counting_stops_at_a_limit(owner, admin_site, monkeypatch):
    monkeypatch.setattr(base, "MAX_COUNTED", 60)
    owner.upload(*runs(70))
    assert "60 or more" in text(admin_site.get("/admin/traces/trace/"))


@pytest.mark.parametrize("selected", ["x", "", "9" * 30, "\0"])
def test_a_selection_that_was_edited_by_hand_changes_nothing(owner, admin_site, selected):
    [trace] = owner.upload(run())["trace_ids"]
    for model, pk in (("traces/trace", trace), ("accounts/user", owner.user.pk)):
        assert "Nothing was changed" in act(admin_site, model, "delete", pk, selected, reason="Spam")
    assert len(owner.traces()) == 1


def test_an_address_with_a_nul_never_reaches_the_database(admin_site):
    for address in ("core/ratewindow/%00/change/", "accounts/user/?standing__exact=%00"):
        assert admin_site.get(f"/admin/{address}").status_code == 400


def test_staff_find_a_shared_trace_and_its_flag_by_whatever_a_member_quotes(
    owner, outsider, staff, admin_site
):
    wanted, other = owner.upload(*runs(2))["trace_ids"]
    [private] = owner.upload(run("private"), options="visibility=private")["trace_ids"]
    for trace, reason in ((wanted, "Too fast"), (other, "Too slow")):
        outsider.send("POST", f"traces/{trace}/report/", {"reason": reason})
    for quoted in (
        wanted[-6:],
        f" …{wanted[-6:].upper()}",
        wanted,
        f"https://hub.example.org/traces/{wanted}/",
    ):
        traces, flags = (
            text(admin_site.get(f"/admin/{model}/", {"q": quoted}))
            for model in ("traces/trace", "curation/flag")
        )
        assert (f"{wanted}/change/" in traces, other in traces) == (True, False)
        assert ("Too fast" in flags, "Too slow" in flags) == (True, False)
    for trace, found in ((wanted, [wanted]), (private, [])):
        assert [each["id"] for each in staff.get(f"admin/traces/?search={trace[-6:]}")["results"]] == found


def test_the_first_page_leads_to_staffs_work_and_to_no_internal_table(admin_site):
    page = text(admin_site.get("/admin/"))
    assert "/admin/accounts/workspace/" in page
    internal = ("/admin/core/", "poolchange", "withdrawal", "taskname", "clusterplan", "inspection")
    assert [table for table in internal if table in page] == []
