import re

import pytest
from playwright.sync_api import expect

from tests.people import PASSWORD
from tests.running_hub import RunningHub

TRAINING_MS = 300_000


@pytest.fixture
def new_hub(browser, tmp_path):
    """Its own, as the journey trains models and rolls them back."""
    with RunningHub(tmp_path / "hub") as running:
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def choose_folder(page, folder):
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a folder")
    chooser.value.set_files(folder)


def refresh(admin):
    admin.goto("/admin/")
    press(admin, "Refresh now")
    expect(admin.locator("#progress")).to_contain_text(re.compile("published|failed"), timeout=TRAINING_MS)
    assert "is published" in admin.locator("#progress").inner_text()


def estimate(page, folder):
    page.goto("/estimate/")
    choose_folder(page, folder)
    press(page, "Estimate")


def sign_up_and_be_approved(member, admin):
    member.goto("/")
    follow(member, "Sign up")
    member.get_by_label("Username").fill("newcomer")
    for field in member.get_by_label("Password").all():
        field.fill(PASSWORD)
    press(member, "Sign up")
    expect(member.locator("main")).to_contain_text("approv")
    expect(member.get_by_role("link", name="Upload", exact=True)).to_be_hidden()

    admin.goto("/admin/accounts/user/")
    follow(admin, "newcomer")
    press(admin, "Approve")
    expect(admin.locator(".messagelist")).to_be_visible()
    member.goto("/")
    expect(member.locator("main")).to_contain_text("This workspace has no traces yet")


def upload(member, folder):
    follow(member, "Upload")
    choose_folder(member, folder)
    expect(member.locator(".chosen")).to_contain_text("2 files to send")
    expect(member.locator(".chosen")).to_contain_text("3 files left out")
    press(member, "Preview")
    expect(member.locator("h1")).to_contain_text("1 run recognized")
    expect(member.locator("#shared-form .label")).to_have_text(["t1", "t2", "t3", "t4"])
    press(member, "Store 1 run")
    follow(member, "Nextflow run")
    expect(member.locator(".dag .critical .label")).to_have_text(["TRIM", "ALIGN", "COUNT", "SUMMARIZE"])
    return member.url.split("/")[-2]


def enrich(member):
    follow(member, "Enrich")
    member.get_by_label("Value of workflow").fill("demo")
    member.get_by_label("Value of input_bytes").fill("a lot")
    press(member, "Add a row")
    member.keyboard.type("site")
    member.keyboard.press("Tab")
    member.keyboard.type("north")
    press(member, "Save")
    expect(member.locator(".errorlist")).to_contain_text("a size like 8 GB")
    member.get_by_label("Value of input_bytes").fill("2 GB")
    press(member, "Save")
    expect(member.locator("#metadata dd")).to_have_text(["2 GiB", "1", "demo", "north"])


def test_from_signing_up_to_rolling_back(new_hub, open_window, run_folder):
    staff = new_hub.create_user(staff=True)
    earlier = {"engine": "slurm", "runtime_s": 9000, "tasks": [{"id": "solve"}]}
    staff.finished(f"uploads/{staff.api.post('uploads/', json=earlier).json()['id']}/")
    admin, member = open_window(new_hub, staff), open_window(new_hub)
    refresh(admin)

    sign_up_and_be_approved(member, admin)
    trace = upload(member, run_folder)
    enrich(member)
    refresh(admin)

    estimate(member, run_folder)
    expect(member.locator(".answer b")).to_have_text(re.compile(r"^3\ds$"))
    expect(member.locator("#neighbours")).to_contain_text("demo")
    member.get_by_label("Input size").fill("4 GB")
    press(member, "Update")
    expect(member.locator("#runtime")).to_contain_text("Without your changes")
    with member.expect_download() as download:
        press(member, "Download config")
    assert "DEMO:ALIGN" in download.value.path().read_text()

    admin.goto(f"/admin/traces/trace/{trace}/change/")
    press(admin, "Quarantine")
    admin.get_by_label("Reason").fill("These times cannot be right")
    press(admin, "Confirm")
    expect(admin.locator(".messagelist")).to_be_visible()
    refresh(admin)
    member.goto(f"/traces/{trace}/")
    expect(member.locator(".notice.error")).to_contain_text("These times cannot be right")
    estimate(member, run_folder)
    member.get_by_label("Plan only").check()
    press(member, "Update")
    expect(member.locator("#needs .basis .badge")).to_have_text(["no evidence"] * 4)
    expect(member.locator(".answer b")).not_to_have_text(re.compile(r"^\d+s$"))
    expect(member.locator(f"a[href*='{trace}']")).to_have_count(0)

    versions = [snapshot["version"] for snapshot in staff.api.get("models/").json()["results"]]
    assert versions == [3, 1]
    admin.goto("/admin/estimates/snapshot/1/change/")
    press(admin, "Publish")
    expect(admin.locator(".messagelist")).to_be_visible()
    member.goto("/")
    expect(member.locator(".figures")).to_contain_text("Snapshot 1")
