import re
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from tests.people import PASSWORD
from tests.plans import run, runs
from tests.visiting import signed_in, text
from tracehub.accounts.models import Token, User, Workspace
from tracehub.traces.models import Trace, Withdrawal


def new_token(browser, *scopes):
    response = browser.post("/account/tokens/", {"name": "laptop", "scopes": scopes, "lifetime": "7"})
    assert "no-store" in response["Cache-Control"]
    return (found := re.search(r'id="secret">([^<]+)', text(response))) and found[1]


def test_a_token_is_shown_once_and_does_only_what_it_may_until_it_expires(owner):
    browser = signed_in(owner)
    secret = new_token(browser, "read")
    api = Client(headers={"Authorization": f"Bearer {secret}"})
    assert secret not in text(browser.get("/account/tokens/"))
    assert (api.get("/api/v1/traces/").status_code, api.post("/api/v1/uploads/").status_code) == (200, 403)
    assert (Token.objects.get(name="laptop").expires_at - timezone.now()) // timedelta(days=1) == 6
    Token.objects.update(expires_at=timezone.now())
    assert "expired" in api.get("/api/v1/traces/").json()["error"]


def test_only_staff_get_the_admin_scope_and_they_need_it(owner, staff):
    assert new_token(signed_in(owner), "admin") is None
    for scope, status in (("admin", 200), ("read", 403)):
        api = Client(headers={"Authorization": f"Bearer {new_token(signed_in(staff), scope)}"})
        assert api.get("/api/v1/admin/flags/").status_code == status


def test_a_revoked_token_stops_working(owner):
    signed_in(owner).post(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert owner.send("GET", "traces/").status_code == 401


def test_an_export_holds_all_own_traces_and_uploads_again_as_duplicates(owner, outsider):
    owner.upload(*runs(205))
    owner.upload(run("private"), options="visibility=private&task_names=true")
    outsider.upload(run("theirs"))
    export = signed_in(owner).get(f"/account/workspaces/{owner.workspace.pk}/export/").getvalue()
    assert b'"align"' in export
    again = owner.upload(export)
    assert (again["accepted"], again["duplicates"], again["rejected"]) == (0, 206, 0)


def test_deleting_an_account_takes_the_password_and_withdraws_its_traces(owner):
    owner.upload(run())
    browser = signed_in(owner)
    browser.post("/account/delete/", {"password": "a guess"})
    assert Trace.objects.exists()
    browser.post("/account/delete/", {"password": PASSWORD})
    assert [model.objects.count() for model in (User, Workspace, Token, Trace, Withdrawal)] == [0, 0, 0, 0, 1]
