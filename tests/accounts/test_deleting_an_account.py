import pytest

from tests.curation.curating import open_flags, post
from tests.people import PASSWORD, Person, work_off_queues
from tests.plans import run
from tests.visiting import act, sign_in, signed_in, text
from tracehub.accounts.models import User
from tracehub.accounts.services import create_account
from tracehub.accounts.workspaces import first_membership
from tracehub.traces.models import Trace


def delete_oneself(person):
    return text(signed_in(person).post("/account/delete/", {"password": PASSWORD}, follow=True))


@pytest.mark.parametrize("is_removed", [True, False])
@pytest.mark.parametrize("by_staff", [True, False])
def test_a_teams_traces_outlive_their_uploader(owner, teammate, staff, is_removed, by_staff):
    User.objects.filter(pk=teammate.user.pk).update(email="teammate@example.org")
    Person(first_membership(teammate.user)).upload(run("their own"))
    ids = teammate.upload(run("shared"))["trace_ids"]
    ids += teammate.upload(run("private"), options="visibility=private")["trace_ids"]
    if is_removed:
        signed_in(owner).post(
            f"/account/workspaces/{owner.workspace.pk}/members/{teammate.member.pk}/remove/"
        )
    browser = signed_in(teammate)
    if by_staff:
        act(signed_in(staff), "accounts/user", "delete", teammate.user.pk, reason="Left the institute")
    else:
        assert "Your account is deleted" in delete_oneself(teammate)

    assert sorted(trace["id"] for trace in owner.traces()) == sorted(ids)
    assert set(Trace.objects.values_list("contributor", flat=True)) == {teammate.user.pk}
    assert "teammate" not in str(list(User.objects.values()))
    assert (browser.get("/account/").status_code, sign_in("teammate").status_code) == (302, 200)
    assert teammate.send("GET", "traces/").status_code == 401
    create_account(name="teammate", password=PASSWORD, approved=True)


def test_the_page_says_which_workspaces_go_and_which_stay(teammate):
    page = text(signed_in(teammate).get("/account/delete/"))
    assert "with all its traces: <b>teammate</b>" in page
    assert "without your name: <b>owner</b>" in page


def test_an_upload_that_is_waiting_still_reaches_the_team(owner, teammate):
    assert teammate.send("POST", "uploads/", run()).status_code == 202
    delete_oneself(teammate)
    work_off_queues()
    assert len(owner.traces()) == 1


def test_deleting_oneself_escapes_neither_a_flag_nor_a_suspension(owner, teammate, outsider, staff):
    [shared] = teammate.upload(run("shared"))["trace_ids"]
    [private] = teammate.upload(run("private"), options="visibility=private")["trace_ids"]
    outsider.send("POST", f"traces/{shared}/report/", {"reason": "False"})
    post(staff, f"contributors/{teammate.user.pk}/suspend/", {"reason": "False runs"})
    delete_oneself(teammate)
    owner.send("PATCH", f"traces/{private}/", {"visibility": "shared"})
    assert outsider.traces() == []
    assert [flag["contributor"] for flag in open_flags(staff)] == [f"deleted account {teammate.user.pk}"]
    post(staff, f"contributors/{teammate.user.pk}/approve/")
    assert len(outsider.traces()) == 2


def test_staff_cannot_bring_a_deleted_account_back(teammate, staff):
    teammate.upload(run())
    delete_oneself(teammate)
    admin, pk = signed_in(staff), teammate.user.pk
    assert admin.post(f"/admin/accounts/user/{pk}/change/", {"username": "back"}).status_code == 403
    assert "/reset/" not in act(admin, "accounts/user", "give_reset_link", pk)


def test_the_only_member_of_staff_cannot_delete_themselves(person, staff):
    staff.upload(run())
    colleague = person("colleague", staff=True)
    post(staff, f"contributors/{colleague.user.pk}/suspend/", {"reason": "On leave"})
    assert "only member of staff" in text(signed_in(staff).get("/account/delete/"))
    assert "only member of staff" in delete_oneself(staff)
    assert len(staff.traces()) == 1
    post(staff, f"contributors/{colleague.user.pk}/approve/")
    assert "Your account is deleted" in delete_oneself(staff)
