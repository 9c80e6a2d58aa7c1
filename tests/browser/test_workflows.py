import pytest
from playwright.sync_api import expect

from tests.history.nightly import HOUR, night, nights
from tests.running_hub import wait_for
from tracehub.client import Client


@pytest.fixture(scope="module")
def user(hub):
    user = hub.create_user()
    lowered = {"every": {"memory": 6}}
    runs = [*nights(3), night(3, **lowered), night(4, align={"seconds": 6 * HOUR}, **lowered)]
    with Client(hub.url, user.token) as client:
        client.upload(runs, private=True, task_names=True, wait=True)
        wait_for(lambda: list(client.notices()))
    return user


def test_a_notice_leads_to_the_history_its_config_and_the_slow_run(hub, user, open_window):
    page = open_window(hub, user)
    page.get_by_role("link", name="Read it").click()
    page.get_by_role("link", name="NIGHTLY").click()
    expect(page.locator("#regressed")).to_contain_text("ALIGN took 6h")
    expect(page.locator("#saved")).to_contain_text("130 GiB-h")
    expect(page.locator("#runtimes circle")).to_have_count(5)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == page.locator("#config-text").text_content()
    page.locator("#runtimes circle.worse").click()
    page.wait_for_url("/traces/*/")


def test_both_pages_fit_a_phone(hub, user, open_window):
    page = open_window(hub, user, viewport={"width": 360, "height": 740})
    for link, heading in (("Workflows", "Workflows"), ("NIGHTLY", "NIGHTLY")):
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator("h1")).to_have_text(heading)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
