import pytest
from django.db import OperationalError
from django.test import Client

from tests.frontend.reading import Page


def shown(response):
    page = Page(response)
    assert page.find("a", href="/")
    assert not page.find("style"), "the content security policy refuses it"
    return f"{page.status} {page.text}"


@pytest.mark.django_db
def test_a_refused_request_says_why_and_leads_home(client):
    assert shown(client.get("/nowhere/")).startswith("404 Not found")
    assert shown(Client(enforce_csrf_checks=True).post("/sign-out/")).startswith("403 The form has expired")
    assert "TRACEHUB_PUBLIC_URL" in shown(client.get("/", headers={"Host": "elsewhere.example"}))


def test_a_failure_gets_a_page_without_its_details(mine, monkeypatch):
    def fail():
        raise OperationalError("a detail")

    monkeypatch.setattr("tracehub.traces.listing.pool_by_engine", fail)
    mine.client.raise_request_exception = False

    page = shown(mine.client.get("/"))

    assert page.startswith("500 The hub failed")
    assert "a detail" not in page


def test_a_number_too_large_for_the_database_is_not_found(mine):
    huge = 10**30
    for address in (
        f"/clusters/{huge}/",
        f"/account/workspaces/{huge}/",
        f"/account/workspaces/{huge}/export/",
    ):
        assert mine.client.get(address).status_code == 404
