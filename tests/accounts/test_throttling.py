from types import SimpleNamespace

import pytest

from tests.visiting import sign_in
from tracehub.core import rates


@pytest.fixture(autouse=True)
def low_limits(settings, monkeypatch):
    settings.RATES_PER_MINUTE = settings.RATES_PER_MINUTE | {"sign_in": 2, "address": 4}
    monkeypatch.setattr(rates, "time", SimpleNamespace(time=lambda: 615))
    monkeypatch.setattr(rates, "_allowances", {})


def tries(forwarded_for):
    """Five accounts, each tried once."""
    return [
        sign_in(f"user{number}", headers={"X-Forwarded-For": forwarded_for.format(number)}).status_code
        for number in range(5)
    ]


def test_guesses_at_one_account_add_up_across_addresses_spellings_forms_and_processes(staff, owner):
    sign_in("staff", "a guess", REMOTE_ADDR="192.0.2.1")
    sign_in(" STAFF", "a guess", "/admin/login/", REMOTE_ADDR="192.0.2.2")
    rates._allowances.clear()
    for route in ("/sign-in/", "/admin/login/"):
        response = sign_in("staff", route=route)
        assert (response.status_code, response["Retry-After"]) == (429, "45")
    assert sign_in("owner").status_code == 302


def test_without_a_proxy_a_forwarded_address_is_not_believed(db):
    assert tries("192.0.2.{}") == [200] * 4 + [429]


@pytest.mark.parametrize(
    ("forwarded_for", "last"), [("192.0.2.{}", 200), ("192.0.2.{}, 198.51.100.7", 429), ("2001:db8::{}", 429)]
)
def test_behind_a_proxy_the_address_is_the_one_that_it_saw(db, settings, forwarded_for, last):
    settings.BEHIND_PROXY = True
    assert tries(forwarded_for) == [200] * 4 + [last]


def test_sign_ups_and_resets_are_limited_too(db, client, settings):
    settings.SENDS_MAIL = True
    resets = [client.post("/forgot-password/", {"email": "a@example.org"}).status_code for _ in range(4)]
    assert resets == [302, 302, 302, 429]
    assert client.post("/sign-up/", {"username": "newcomer"}).status_code == 429
