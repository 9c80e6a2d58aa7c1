import logging
import re

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils.module_loading import import_string

from tests.people import PASSWORD
from tests.visiting import sign_in, signed_in, text
from tracehub.accounts.models import User
from tracehub.accounts.services import reset_link

NEW = {"new_password1": "another long password", "new_password2": "another long password"}


def sign_up(name="newcomer", password=PASSWORD, route="/sign-up/"):
    return Client().post(route, {"username": name, "password1": password, "password2": password}, follow=True)


def test_a_newcomer_awaits_approval_by_default(db):
    assert "awaits approval" in text(sign_up())
    assert not User.objects.get().may_use_hub


def test_an_open_hub_admits_a_newcomer_and_sends_them_to_no_other_site(db, settings):
    settings.APPROVE_NEW_MEMBERS = False
    response = sign_up(route="/sign-up/?next=//elsewhere.invalid/")
    assert (response.status_code, response.redirect_chain) == (200, [("/", 302)])


@pytest.mark.parametrize(
    ("name", "password", "cause"), [("OWNER", PASSWORD, "exists"), ("new", "password", "common")]
)
def test_a_taken_name_or_a_weak_password_is_refused(owner, name, password, cause):
    assert cause in text(sign_up(name, password))
    assert User.objects.count() == 1


def test_a_name_signs_in_in_any_case_but_only_with_its_password(owner):
    assert sign_in("Owner").url == "/"
    assert "correct username and password" in text(sign_in("owner", "a guess"))


def test_a_user_from_createsuperuser_can_use_the_hub_and_the_admin(db, client, monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", PASSWORD)
    call_command("createsuperuser", username="root", email="root@example.org", interactive=False, verbosity=0)
    client.post("/sign-in/", {"username": "root", "password": PASSWORD})
    assert [client.get(page).status_code for page in ("/", "/admin/", "/account/tokens/")] == [200] * 3


def test_changing_a_password_signs_other_browsers_out(owner):
    here, there = signed_in(owner), signed_in(owner)
    here.post("/account/password/", {"old_password": PASSWORD} | NEW)
    assert [browser.get("/account/").status_code for browser in (here, there)] == [200, 302]


def test_a_mailed_link_is_on_the_public_address_and_sets_a_password(owner, client, settings, mailoutbox):
    settings.SENDS_MAIL, settings.PUBLIC_URL = True, "https://hub.example.org"
    signed_in(owner).post("/account/email/", {"email": "owner@example.org", "password": PASSWORD})
    for address in ("nobody@example.org", "owner@example.org"):
        assert client.post("/forgot-password/", {"email": address}).url == "/sign-in/"
    [mail] = mailoutbox
    client.post(client.get(re.search(r"https://hub\.example\.org(\S+)", mail.body)[1]).url, NEW)
    assert sign_in("owner", NEW["new_password1"]).status_code == 302


def test_a_hub_without_mail_says_to_ask_its_staff(owner, client, mailoutbox):
    User.objects.update(email="owner@example.org")
    assert "Ask its staff" in text(client.post("/forgot-password/", {"email": "owner@example.org"}))
    assert mailoutbox == []


def test_the_log_of_a_failed_request_holds_no_link(owner, settings):
    link = reset_link(owner.user)
    record = logging.makeLogRecord(
        {"msg": f"Internal Server Error: {link}", "request": "/?next=/join/s3-cr_et/"}
    )
    record.name = "django.request"
    line = import_string(settings.LOGGING["formatters"]["json"]["()"])().format(record)
    assert link.split("/")[-2] not in line
    assert "s3-cr_et" not in line
