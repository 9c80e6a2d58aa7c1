import pytest
from django.test import Client

from tests.accounts.test_workspaces import invitation, page
from tests.curation.curating import post
from tests.people import PASSWORD
from tests.plans import run
from tests.visiting import signed_in, text
from tracehub.accounts.models import Member, User

SIGN_UP = {"username": "newcomer", "password1": PASSWORD, "password2": PASSWORD}


@pytest.mark.parametrize("presses_join", [True, False])
def test_no_link_from_before_a_removal_leads_back(owner, teammate, person, presses_join):
    link, browser = invitation(owner), signed_in(teammate)
    assert "already" in text(browser.get(link))
    if presses_join:
        browser.post(link)
    removal = signed_in(owner).post(page(owner, f"members/{teammate.member.pk}/remove/"), follow=True)
    assert ("1 open invitation is revoked" in text(removal)) != presses_join
    assert [each.post(link).status_code for each in (browser, signed_in(person("alias")))] == [404, 404]
    assert browser.post(invitation(owner)).status_code == 302
    assert owner.workspace.members.count() == 2


def test_signing_up_leads_on_to_the_invitation_by_whichever_way(owner, settings):
    settings.APPROVE_NEW_MEMBERS = False
    link, browser = invitation(owner), Client()
    assert "owner invites you" in text(browser.get(link, follow=True))
    assert browser.post("/sign-up/?next=/", SIGN_UP).url == link
    assert "now working in owner" in text(browser.post(link, follow=True))


def test_a_newcomer_joins_before_approval_and_sees_nothing_of_the_team_until_then(owner, staff):
    [shared] = owner.upload(run("shared"))["trace_ids"]
    post(staff, "traces/quarantine/", {"ids": [shared], "reason": "Wrong unit"})
    link, browser = invitation(owner), Client()
    browser.get(link)
    assert "You can join now" in text(browser.post("/sign-up/", SIGN_UP, follow=True))
    browser.post(link)
    assert "awaits approval" in text(signed_in(owner).get(page(owner)))
    assert [browser.get(each).status_code for each in (page(owner, "export/"), f"/traces/{shared}/")] == [
        404,
        302,
    ]
    assert "Wrong unit" not in text(browser.get("/account/notices/"))
    post(staff, f"contributors/{User.objects.get(username='newcomer').pk}/approve/")
    assert shared in text(browser.get("/traces/?mine=true"))


def test_an_invitation_that_was_put_off_until_approval_comes_up_again(owner):
    link, browser = invitation(owner), Client()
    browser.get(link)
    browser.post("/sign-up/", SIGN_UP, follow=True)
    assert link in text(browser.get("/account/"))
    browser.post("/sign-out/")
    User.objects.update(standing="approved")
    sign_in = {"username": "newcomer", "password": PASSWORD}
    assert browser.post("/sign-in/", sign_in).url == link
    browser.get(link)
    assert browser.post("/sign-in/", sign_in).url == "/"


def test_a_suspended_account_cannot_join(owner, outsider):
    User.objects.filter(pk=outsider.user.pk).update(standing="suspended")
    assert signed_in(outsider).post(invitation(owner)).url == "/account/"
    assert Member.objects.filter(workspace=owner.workspace).count() == 1
