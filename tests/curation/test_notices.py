from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from tests.curation.curating import audit_log, open_flags, post
from tests.plans import run
from tests.visiting import act, signed_in, text
from tracehub.accounts.models import Token, Workspace
from tracehub.curation.models import Flag


def has_news(person):
    return "new notice" in text(signed_in(person).get("/"))


def test_each_member_is_told_in_whichever_workspace_until_they_have_read_it(owner, teammate, outsider, staff):
    [trace] = owner.upload(run())["trace_ids"]
    post(staff, "traces/quarantine/", {"ids": [trace], "reason": "Wrong unit"})
    assert list(map(has_news, (owner, teammate, outsider))) == [True, True, False]
    assert ">new<" in text(signed_in(owner).get("/account/notices/"))
    assert list(map(has_news, (owner, teammate))) == [False, True]
    assert ">new<" in text(signed_in(teammate).get("/account/notices/"))
    assert ">new<" not in text(signed_in(teammate).get("/account/notices/"))
    assert "Wrong unit" in text(signed_in(teammate).get(f"/traces/{trace}/"))


def test_deleting_a_workspace_takes_a_reason_which_each_member_reads(
    owner, teammate, outsider, staff, admin_site
):
    act(admin_site, "accounts/workspace", "delete", owner.workspace.pk)
    assert Workspace.objects.filter(pk=owner.workspace.pk).exists()
    act(admin_site, "accounts/workspace", "delete", owner.workspace.pk, reason="The project has ended.")
    assert list(map(has_news, (owner, teammate, outsider))) == [True, True, False]
    page = text(signed_in(teammate).get("/account/notices/"))
    assert "The workspace owner was deleted" in page
    assert "The project has ended." in page
    assert audit_log(staff) == [("staff", "delete workspace", "The project has ended.")]


def test_whose_token_staff_revoke_learns_why(owner, teammate, admin_site):
    token = Token.objects.get(member=owner.member)
    act(admin_site, "accounts/token", "revoke", token.pk, reason="It was in a public repository.")
    assert owner.send("GET", "traces/").status_code == 401
    assert "public repository" in text(signed_in(owner).get("/account/notices/"))
    assert teammate.get("notices/")["results"] == []


def test_an_upgrade_keeps_what_was_read_and_mends_a_restored_flag(owner, teammate, outsider, staff):
    [trace] = owner.upload(run())["trace_ids"]
    outsider.send("POST", f"traces/{trace}/report/", {"reason": "Odd"})
    assert open_flags(staff)
    for action, reason in (("quarantine", "Read"), ("restore", "Unread")):
        post(staff, f"traces/{action}/", {"ids": [trace], "reason": reason})
    Flag.objects.update(status="quarantined")
    executor = MigrationExecutor(connection)
    then = executor.migrate([("curation", "0002_screened_traces")]).apps
    try:
        then.get_model("curation", "Notice").objects.filter(reason="Read").update(is_read=True)
    finally:
        MigrationExecutor(connection).migrate(executor.loader.graph.leaf_nodes())
    assert "1 new notice " in text(signed_in(teammate).get("/"))
    assert Flag.objects.get().status == "restored"
