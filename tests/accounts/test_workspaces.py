import re

from django.utils import timezone

from tests.people import PASSWORD
from tests.plans import run
from tests.visiting import signed_in, text
from tracehub.accounts.models import Invitation, Member, Workspace
from tracehub.traces.models import Trace


def page(person, rest=""):
    return f"/account/workspaces/{person.workspace.pk}/{rest}"


def invitation(owner):
    return re.search(r"/join/[\w-]+/", text(signed_in(owner).post(page(owner))))[0]


def test_an_invitation_admits_one_person_who_then_sees_private_traces(owner, outsider, person):
    [trace] = owner.upload(run(), options="visibility=private")["trace_ids"]
    link, guest = invitation(owner), signed_in(outsider)
    signed_in(owner).post(link)
    assert "invites you" in text(guest.get(link))
    assert guest.get(f"/traces/{trace}/trace.json").status_code == 404
    guest.post(link)
    assert guest.get(f"/traces/{trace}/trace.json").status_code == 200
    assert signed_in(person("latecomer")).post(link).status_code == 404


def test_an_expired_or_revoked_invitation_admits_nobody(owner, outsider):
    revoked = invitation(owner)
    signed_in(owner).post(page(owner, f"invitations/{Invitation.objects.get().pk}/revoke/"))
    assert signed_in(outsider).post(revoked).status_code == 404
    expired = invitation(owner)
    Invitation.objects.update(expires_at=timezone.now())
    assert signed_in(outsider).post(expired).status_code == 404


def test_a_removed_teammate_loses_their_token_and_the_traces_stay(owner, teammate):
    teammate.upload(run())
    signed_in(owner).post(page(owner, f"members/{teammate.member.pk}/remove/"))
    assert teammate.send("GET", "traces/").status_code == 401
    assert [trace["mine"] for trace in owner.traces()] == [True]


def test_an_owner_who_leaves_hands_over_and_the_last_member_stays(owner, teammate):
    link = invitation(owner)
    signed_in(owner).post(page(owner, "leave/"))
    assert Member.objects.get(workspace=owner.workspace).role == "owner"
    assert signed_in(owner).get(link).status_code == 404
    assert "only member" in text(signed_in(teammate).post(page(owner, "leave/")))


def test_a_workspace_is_created_and_is_deleted_only_with_the_password(owner):
    owner.upload(run())
    browser = signed_in(owner)
    browser.post("/account/workspaces/", {"name": "Lab"})
    assert "not your password" in text(browser.post(page(owner, "delete/"), {"password": "a guess"}))
    browser.post(page(owner, "delete/"), {"password": PASSWORD})
    assert [workspace.name for workspace in Workspace.objects.all()] == ["Lab"]
    assert not Trace.objects.exists()
