import re

from django.test import Client

from tests.curation.curating import audit_log, post
from tests.people import PASSWORD, Person
from tests.plans import run, runs
from tests.visiting import act, sign_in, signed_in, text
from tracehub.accounts.models import Member, User, Workspace
from tracehub.accounts.services import create_account, create_workspace
from tracehub.core.claims import drain
from tracehub.traces.ingest import ingest
from tracehub.traces.models import Trace, Upload, Withdrawal


def suspend(staff, person, status=200):
    post(staff, f"contributors/{person.user.pk}/suspend/", {"reason": "False runs"}, status)


def test_a_new_account_waits_on_the_first_page_until_it_is_approved(staff, admin_site):
    newcomer = Person(create_account(name="newcomer", password=PASSWORD, approved=False))
    assert newcomer.send("GET", "traces/").status_code == 403
    assert "1</strong> user to approve" in text(admin_site.get("/admin/"))
    act(admin_site, "accounts/user", "approve", newcomer.user.pk)
    assert newcomer.traces() == []
    assert audit_log(staff) == [("staff", "approve", "")]


def test_suspension_is_undone_except_for_traces_that_were_quarantined_for_themselves(owner, outsider, staff):
    bad, *good = owner.upload(*runs(3))["trace_ids"]
    post(staff, "traces/quarantine/", {"ids": [bad], "reason": "Wrong unit"})
    suspend(staff, owner)
    assert owner.send("GET", "traces/").status_code == 403
    assert "False runs" in text(signed_in(owner).get("/account/"))
    assert post(staff, "traces/restore/", {"ids": good, "reason": "Too early"}) == {"changed": 0}
    assert outsider.traces() == []
    post(staff, f"contributors/{owner.user.pk}/approve/")
    assert {trace["id"] for trace in outsider.traces()} == set(good)


def test_nothing_of_a_suspended_account_enters_the_pool_later(owner, teammate, outsider, staff):
    [private] = owner.upload(run("private"), options="visibility=private")["trace_ids"]
    assert owner.send("POST", "uploads/", run("waiting")).status_code == 202
    suspend(staff, owner)
    drain(Upload, ingest)
    teammate.send("PATCH", f"traces/{private}/", {"visibility": "shared"})
    assert outsider.traces() == []
    post(staff, f"contributors/{owner.user.pk}/approve/")
    assert len(outsider.traces()) == 2


def test_suspended_staff_lose_the_admin_and_nobody_suspends_themselves(person, staff):
    colleague = person("colleague", staff=True)
    suspend(staff, staff, status=409)
    suspend(staff, colleague)
    assert signed_in(colleague).get("/admin/").status_code == 302


def test_deleting_a_user_withdraws_their_own_traces_and_hands_on_their_team(
    owner, teammate, staff, admin_site
):
    Person(create_workspace(owner=owner.user, name="Alone")).upload(run("their own"))
    kept = owner.upload(run("the team's"))["trace_ids"]
    assert "1 account was deleted" in act(admin_site, "accounts/user", "delete", owner.user.pk, reason="Spam")
    assert [trace["id"] for trace in teammate.traces()] == kept
    assert Withdrawal.objects.count() == 1
    assert Member.objects.get(pk=teammate.member.pk).role == "owner"
    assert audit_log(staff) == [("staff", "delete user", "Spam")]


def test_deleting_a_workspace_withdraws_its_traces_and_leaves_its_members_a_new_one(owner, admin_site):
    owner.upload(run())
    act(admin_site, "accounts/workspace", "delete", owner.workspace.pk, reason="Spam")
    assert (Trace.objects.count(), Withdrawal.objects.count()) == (0, 1)
    assert not Workspace.objects.filter(pk=owner.workspace.pk).exists()
    assert signed_in(owner).get("/").status_code == 200


def test_staff_add_a_colleague_and_hand_them_a_link_that_works_once(staff, admin_site, settings):
    admin_site.post("/admin/accounts/user/add/", {"username": "colleague", "is_staff": "on"})
    page = act(admin_site, "accounts/user", "give_reset_link", User.objects.get(username="colleague").pk)
    link = re.search(rf"{settings.PUBLIC_URL}(/reset/[^<]+)", page)[1]
    browser = Client()
    browser.post(browser.get(link).url, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert sign_in("colleague", route="/admin/login/").status_code == 302
    assert "has been used" in text(Client().get(link))
    assert [action for _, action, _ in audit_log(staff)] == ["add user", "make reset link"]
    assert link not in str(staff.get("admin/audit-log/"))
