import json

from playwright.sync_api import expect

from tests.browser.dropping import drop
from tests.plans import run


def test_drops_add_up_and_the_preview_follows_each_choice(hub, open_window, run_folder, tmp_path):
    for name in ("first", "the second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.json").write_text(json.dumps(run(name)))
    first, second = tmp_path / "first/run.json", tmp_path / "the second/run.json"
    page = open_window(hub, hub.create_user())
    page.goto("/upload/")
    drop(page, second)
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".chosen")).to_be_empty()

    for path, files in ((run_folder, 2), (first, 3), (first, 3), (second, 4)):
        drop(page, path)
        expect(page.locator(".chosen")).to_contain_text(f"{files} files to send")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("h1")).to_contain_text("3 runs recognized")

    labels, tools = page.locator("#shared-form .label"), page.get_by_label("Also share the tools'")
    tools.check()
    expect(labels).to_have_text(["t1 TRIM", "t2 ALIGN", "t3 COUNT", "t4 SUMMARIZE"])
    expect(labels.first).to_be_visible()
    tools.uncheck()
    expect(labels).to_have_text(["t1", "t2", "t3", "t4"])

    page.get_by_label("Leave out").first.check()
    page.get_by_label("Private").check()
    page.get_by_role("button", name="Store 2 runs").click()
    expect(page.locator(".figures dd")).to_have_text(["2as private", "0known already", "1", "0"])
