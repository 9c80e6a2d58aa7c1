import io
import re

import pytest
from django.core.management import call_command
from django.test import Client

from tests.frontend.reading import Page
from tests.mail_server import mail_server
from tests.people import PASSWORD, Person
from tests.running_hub import free_port
from tests.visiting import act, sign_in, signed_in, text
from tracehub.accounts.models import User
from tracehub.accounts.services import create_workspace, reset_link
from tracehub.core import rates

NEW = {"new_password1": "another long password", "new_password2": "another long password"}


@pytest.fixture
def inbox(settings, monkeypatch):
    monkeypatch.setattr(rates, "_allowances", {})
    with mail_server() as (port, messages):
        settings.SENDS_MAIL, settings.EMAIL_BACKEND = True, "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", port
        yield messages


def ask_for_reset(address):
    return text(Client().post("/forgot-password/", {"email": address}, follow=True))


def test_a_user_whom_staff_added_gets_the_mail_and_sets_a_first_password(staff, inbox):
    form = {"username": "colleague", "email": "Colleague@example.org"}
    assert "no password yet" in text(signed_in(staff).post("/admin/accounts/user/add/", form, follow=True))
    for address in ("nobody@example.org", "colleague@example.org"):
        assert "on its way" in ask_for_reset(address)
    [mail] = inbox
    assert mail["To"] == "Colleague@example.org"
    browser = Client()
    browser.post(browser.get(re.search(r"/reset/\S+", mail.get_content())[0]).url, NEW)
    assert sign_in("colleague", NEW["new_password1"]).status_code == 302


def test_nobody_is_told_of_a_link_while_the_mail_server_is_down(owner, inbox, settings):
    User.objects.update(email="owner@example.org")
    settings.EMAIL_PORT = free_port()
    for address in ("owner@example.org", "nobody@example.org"):
        page = ask_for_reset(address)
        assert "cannot reach its mail server" in page
        assert "on its way" not in page


def test_a_user_whom_staff_delete_is_mailed_the_reason(owner, staff, inbox):
    User.objects.filter(pk=owner.user.pk).update(email="owner@example.org")
    act(signed_in(staff), "accounts/user", "delete", owner.user.pk, reason="You asked us to.")
    assert ["You asked us to." in mail.get_content() for mail in inbox] == [True]


@pytest.mark.parametrize("way", ["reset", "change", "admin"])
@pytest.mark.parametrize(("choice", "status"), [({}, 200), ({"revoke_tokens": "on"}, 401)])
def test_a_new_password_comes_with_an_offer_to_revoke_all_tokens(staff, outsider, way, choice, status):
    elsewhere = Person(create_workspace(owner=staff.user, name="Lab"))
    browser = Client() if way == "reset" else signed_in(staff)
    start = {
        "reset": reset_link(staff.user),
        "change": "/account/password/",
        "admin": "/admin/password_change/",
    }
    response = browser.get(start[way], follow=True)
    assert "Revoke my 2 API tokens" in Page(response).text
    browser.post(response.request["PATH_INFO"], NEW | {"old_password": PASSWORD} | choice)
    assert sign_in("staff", NEW["new_password1"]).status_code == 302
    statuses = [each.send("GET", "traces/").status_code for each in (staff, elsewhere, outsider)]
    assert statuses == [status, status, 200]


def test_the_command_can_revoke_them_too(owner):
    call_command("create_user", "owner", reset=True, stdout=io.StringIO())
    assert owner.send("GET", "traces/").status_code == 200
    call_command("create_user", "owner", reset=True, revoke_tokens=True, stdout=io.StringIO())
    assert owner.send("GET", "traces/").status_code == 401
