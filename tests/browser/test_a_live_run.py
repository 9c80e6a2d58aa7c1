from playwright.sync_api import expect

from tests.running_hub import wait_for
from tests.watching.runs import rows_of, until


def test_the_page_follows_a_run_and_becomes_its_finished_trace(hub, open_window, tmp_path):
    user, rows, trace = hub.create_user(), rows_of(2), tmp_path / "run" / "trace.txt"
    user.environment["XDG_STATE_HOME"] = str(tmp_path)
    (tmp_path / "earlier.txt").write_text(until(rows_of(1), 1)[0])
    user.tracehub("upload", tmp_path / "earlier.txt", "--wait", "--private", check=True)
    trace.parent.mkdir()

    def reach(share):
        trace.write_text(until(rows, share)[0])
        user.tracehub("watch", trace, "--once", "--upload", "--private", "--task-names", check=True)

    reach(0.4)
    [live] = wait_for(lambda: user.api.get("traces/?mine=true&status=running").json()["results"])
    page = open_window(hub, user)
    page.goto(f"/traces/{live['id']}/")
    expect(page.locator("#instances-done")).to_have_text("16 of 37 instances done")
    expect(page.locator("#time-left")).to_contain_text("m")
    expect(page.locator("#live").get_by_role("row", name="COUNT")).to_contain_text("next")
    reach(0.92)
    expect(page.locator("#instances-done")).to_have_text("36 of 37 instances done")
    reach(1)
    expect(page.get_by_role("heading", name="Requested against used")).to_be_visible()
    expect(page.locator(".heading .badge").first).to_have_text("succeeded")
    expect(page.locator("#live")).to_have_count(0)
