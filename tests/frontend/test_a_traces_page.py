import csv
import io

from tests.frontend.reading import nextflow_folder
from tests.plans import run, runs
from tracehub.curation.models import Flag
from tracehub.traces.changes import quarantine
from tracehub.traces.models import Trace

MARKUP = '"><img src=x onerror=alert(1)>'
FORMULA = "=HYPERLINK(1)"


def test_its_workspace_sees_names_the_start_and_what_was_wasted(mine):
    (pk,) = mine.upload(nextflow_folder())

    page = mine.get(f"/traces/{pk}/")

    assert "Started 2023-11-14 22:13" in page.text
    assert "Memory unused 94%" in page.text
    assert "SECRET_ALIGN critical path" in page.text
    assert "512 MiB of 8 GiB" in page.text
    assert len(page.find("a", **{"class": "node critical"})) == 3
    assert len(page.find("rect", **{"class": "bar critical"})) == 3


def test_others_see_neutral_labels_the_day_and_no_contributor(mine, theirs):
    (pk,) = mine.upload(nextflow_folder())
    stored = Trace.objects.get().unpack()

    for address in (
        f"/traces/{pk}/",
        f"/traces/{pk}/tasks.csv",
        f"/traces/{pk}/trace.json",
        f"/estimate/{pk}/",
    ):
        page = theirs.get(address)
        assert "t2" in page.html
        for secret in ("SECRET", "22:13", "1700000000", "owner", stored.run_id, stored.tasks[0].id):
            assert secret not in page.html


def test_nearest_runs_leave_out_what_is_quarantined(mine, owner, outsider):
    first, second, third = owner.upload(*runs(3))["trace_ids"]
    (same_plan,) = outsider.upload(run(names="xyz"))["trace_ids"]
    quarantine(Trace.objects.filter(pk=third), reason="Impossible times")

    assert mine.get(f"/traces/{first}/").trace_ids == [second, same_plan]
    assert "Impossible times" in mine.get(f"/traces/{third}/").text


def test_another_member_reports_it_to_staff(theirs, owner):
    (pk,) = owner.upload(run())["trace_ids"]

    assert "will review" in theirs.post(f"/traces/{pk}/report/", {"reason": "Far too quick"}).text
    assert Flag.objects.get().summary == "Far too quick"


def test_markup_stays_text_in_pages_and_charts(mine, owner):
    marked = run(names=(MARKUP, f"</svg>{MARKUP}"), metadata={"workflow": MARKUP, MARKUP: MARKUP})
    for task in marked["tasks"]:
        task |= {"start_offset_s": 0, "tool": MARKUP}
    preview = mine.get(mine.preview({MARKUP: marked}))
    (pk,) = mine.upload({"run.json": marked}, tool_names="on")
    owner.send("PATCH", f"traces/{pk}/", {"tags": [MARKUP]})

    addresses = [
        "/",
        f"/traces/?search={MARKUP}",
        f"/traces/{pk}/",
        f"/traces/{pk}/enrich/",
        f"/estimate/{pk}/",
    ]
    for page in [preview, *map(mine.get, addresses)]:
        assert MARKUP in page.text
        assert not [attributes for _, attributes in page.elements if "onerror" in attributes]


def test_formulas_stay_text_in_csv(mine):
    (pk,) = mine.upload({"run.json": run(names=[FORMULA], metadata={"workflow": FORMULA})})

    for address in ("/traces/traces.csv", f"/traces/{pk}/tasks.csv"):
        _, row = csv.reader(io.StringIO(mine.get(address).html))
        assert f"'{FORMULA}" in row
        assert FORMULA not in row


def test_a_bare_plan_and_a_chain_of_thousands_both_get_a_page(mine, owner):
    chain = run("chain", names=[f"step{number}" for number in range(5000)])
    bare, long = owner.upload({"tasks": [{"id": "only"}], "status": "planned"}, chain)["trace_ids"]

    assert "only pseudonyms" in mine.get(f"/traces/{bare}/").text
    page = mine.get(f"/traces/{long}/")
    assert "grouped by depth" in page.text
    assert "the other 4,600 tasks" in page.text
