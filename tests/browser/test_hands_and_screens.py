import pytest
from playwright.sync_api import expect

from tests.browser.dropping import drop
from tests.plans import run


@pytest.fixture(scope="module")
def user(browser, hub):
    return hub.create_user()


@pytest.fixture(scope="module")
def long_run(user):
    names = [f"A_PIPELINE_WITH_LONG_NAMES:STEP_NUMBER_{number}" for number in range(40)]
    sent = user.api.post(
        "uploads/?task_names=true&visibility=private", json=run(names=names, metadata={"workflow": "w" * 150})
    )
    return user.finished(f"uploads/{sent.json()['id']}/")["trace_ids"][0]


def test_a_dropped_folder_is_walked_without_its_task_folders(hub, user, open_window, run_folder):
    page = open_window(hub, user)
    page.goto("/upload/")

    drop(page, run_folder)

    expect(page.locator(".chosen summary")).to_contain_text(["2 files to send", "2 files left out"])
    page.keyboard.press("Enter")
    expect(page.locator(".problems")).to_contain_text("results/pipeline_info/execution_trace.txt")


def test_no_page_is_wider_than_a_phone(hub, user, open_window, long_run):
    page = open_window(hub, user, viewport={"width": 360, "height": 740}, color_scheme="dark")

    of_a_run = (f"/traces/{long_run}/", f"/traces/{long_run}/enrich/", f"/estimate/{long_run}/")
    for address in ("/", "/upload/", "/traces/", "/estimate/", "/clusters/", *of_a_run):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_a_long_dag_is_moved_and_fitted_by_keyboard(hub, user, open_window, long_run):
    page = open_window(hub, user)
    page.goto(f"/traces/{long_run}/")
    last = page.locator(".dag .node").last
    expect(last).not_to_be_in_viewport()

    page.locator(".dag-view").focus()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    page.locator(".dag-view").scroll_into_view_if_needed()
    expect(last).to_be_in_viewport()


def test_the_apis_docs_work_under_the_content_security_policy(hub, open_window):
    page = open_window(hub)
    page.goto("/api/docs/")

    page.locator(".opblock-summary-path[data-path='/api/v1/estimates/']").click()

    expect(page.locator(".opblock-body .responses-wrapper")).to_be_visible()


def test_files_are_uploaded_without_javascript(hub, user, open_window, run_folder):
    page = open_window(hub, user, java_script_enabled=False)
    page.goto("/upload/")

    page.get_by_label("Files").set_input_files(list((run_folder / "pipeline_info").iterdir()))
    page.get_by_role("button", name="Preview").click()

    expect(page.locator("h1")).to_contain_text("1 run recognized")
