import re

import pytest

from tests.frontend.reading import Visitor
from tests.history.nightly import HOUR, history, job, listed, night, nights
from tracehub.accounts.models import Member
from tracehub.workflow.limits import MAX_TASKS

NAMES = "task_names=true"


def page_of(person):
    return Visitor(person).get(f"/workflows/{history(person)['id']}/")


def test_a_newcomer_is_told_what_the_page_is_for(owner):
    assert "No workflows yet" in Visitor(owner).get("/workflows/").text


def test_the_list_sorts_and_filters(owner):
    owner.upload(*nights(2, metadata={"workflow": "exomes"}), job(9, "backup"), options=NAMES)
    visitor = Visitor(owner)

    def titles(query):
        return re.findall(r'/workflows/[0-9a-f-]{36}/">(\w+)', visitor.get(f"/workflows/?{query}").html)

    assert titles("") == titles("sort=%00&page=x&engine=%00") == ["backup", "exomes"]
    assert titles("sort=runs") == titles("sort=waste") == ["exomes", "backup"]
    assert titles("engine=slurm") == ["backup"]


def test_the_page_gives_the_apis_figures_and_config(owner):
    owner.upload(*nights(3), night(3, align={"seconds": 6 * HOUR, "memory": 6}), options=NAMES)
    page, route = page_of(owner), f"{listed(owner)[0]['id']}/config/"
    assert "ALIGN took 6h, against the expected 1h." in page.text
    assert "Saved by lower requests 60 GiB-h" in page.text
    download = Visitor(owner).client.get(f"/workflows/{route}")
    assert download.content.decode() == owner.get(f"workflow-histories/{route}")["text"]


def test_with_pseudonyms_the_page_says_how_to_get_names_and_a_config(owner):
    owner.upload(*nights(2))
    text = page_of(owner).text
    assert "NIGHTLY" not in text
    assert "tracehub upload --task-names" in text
    assert "tracehub estimate PATH --as nextflow" in text


@pytest.mark.parametrize(
    "run",
    [
        {"tasks": [{"id": "a"}]},
        {"status": "running", "tasks": [{"id": "a"}]},
        {"status": "failed", "runtime_s": 0, "started_at": 0, "tasks": [{"id": "a", "runtime_s": 0}]},
        night(0, memory_unit="machine_percent", every={"peak": 2**-30, "memory": 2**-29}),
    ],
    ids=["bare", "running", "instant", "in percent"],
)
def test_runs_that_tell_little_still_have_a_page(owner, run):
    assert (
        owner.upload(*[run | {"run_id": str(number)} for number in range(5)], options=NAMES)["accepted"] == 5
    )
    assert "5 runs" in page_of(owner).text
    assert "5" in Visitor(owner).get("/workflows/").text


def test_names_stay_text(owner):
    markup = "<img src=x onerror=alert(1)>"
    steps = (markup, f"{markup}2")
    owner.upload(*nights(2, steps=steps), night(2, steps=steps, align={"seconds": 9 * HOUR}), options=NAMES)
    visitor = Visitor(owner)
    for page in (page_of(owner), visitor.get("/workflows/"), visitor.get("/account/notices/")):
        assert markup in page.text
        assert not page.find("img", src="x")


def test_a_link_leads_into_the_workspace_that_holds_the_workflow(owner, outsider):
    [trace] = owner.upload(night(0))["trace_ids"]
    Member.objects.create(user=outsider.user, workspace=owner.workspace)
    address = Visitor(outsider).client.get(f"/traces/{trace}/workflow/").url
    assert "you are now working there" in Visitor(outsider).get(address).text


def test_a_page_leaves_the_largest_workflows_to_the_worker_and_stays_small(owner):
    steps = tuple(f"{'LONG_NAME_' * 9}{number}x" for number in range(MAX_TASKS))
    owner.upload(*nights(2, steps=steps, every={"seconds": 1}), options=NAMES)
    visitor = Visitor(owner)
    while (found := owner.get("workflow-histories/"))["pending"]:
        pass
    page = visitor.get(f"/workflows/{found['results'][0]['id']}/")
    assert "still working" in page.text
    assert len(page.html) < 50_000
