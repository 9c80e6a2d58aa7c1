from django.core.files.storage import default_storage
from django.db.models import F
from django.utils import timezone

from tests.frontend.reading import Visitor, change, dropped, nextflow_folder
from tests.people import work_off_queues
from tests.plans import run
from tracehub.traces.models import Trace, Upload
from tracehub.traces.uploads import PREVIEW_LIFETIME, tidy_uploads


def test_a_preview_shows_both_forms_of_a_run_and_stores_nothing(mine):
    page = mine.get(mine.preview(nextflow_folder()))

    own, shared = page.text.split("What other members will see")
    assert "1 run recognized" in own
    assert "SECRET_ALIGN" in own
    assert '"id": "t2"' in shared
    assert "SECRET" not in shared.split("Store it")[0]
    assert "patient-7" not in page.html
    assert not Trace.objects.exists()


def test_the_choices_made_on_the_preview_are_stored(mine, owner):
    mine.upload(
        nextflow_folder(),
        visibility="private",
        key=["workflow", "input_bytes", "machine_count"],
        value=["demo", "2 GB", ""],
    )

    (trace,) = owner.traces()
    assert trace["visibility"] == "private"
    assert trace["metadata"] == {"workflow": "demo", "input_bytes": 2 * 2**30, "samples": 1}


def test_tools_are_shared_only_when_asked_for(mine, theirs):
    (unnamed,) = mine.upload(nextflow_folder())
    (named,) = mine.upload(nextflow_folder(hash="ff/000001", submit=1_800_000_000_000), tool_names="on")

    assert "SECRET_TRIM" not in theirs.get(f"/traces/{unnamed}/").html
    assert "t1 SECRET_TRIM" in theirs.get(f"/traces/{named}/").text


def test_folders_keep_two_runs_with_the_same_file_names_apart(mine):
    files = nextflow_folder("a/50% <ö>") | nextflow_folder("b", submit=1_800_000_000_000)

    page = mine.get(mine.preview(files))

    assert "2 runs recognized" in page.text
    assert "a/50% <ö>/trace.txt" in page.text


def test_a_bad_value_keeps_the_preview_open_and_names_its_cause(mine):
    address = mine.preview(nextflow_folder())

    page = mine.post(address, {"visibility": "shared", "key": "machine_count", "value": "many"})

    assert "Must be a plain number" in page.text
    assert page.find("input", value="many")
    assert Upload.objects.get().awaits_confirmation


def test_each_problem_is_shown_with_its_cause(mine):
    cyclic = {"run_id": "loop", "tasks": [{"id": "a", "parents": ["a"]}], "schema": "tracehub/1"}

    page = mine.get(mine.preview({"good.json": run(schema="tracehub/1"), "bad.json": cyclic}))

    assert "1 run recognized, 1 rejected" in page.text
    assert "The tasks form a cycle" in page.text
    assert "bad.json" in page.text


def test_files_that_hold_no_run_fail_with_the_reason(mine):
    assert "unknown format" in mine.get(mine.preview({"notes.txt": "hello"})).text
    assert "Choose at least one file" in mine.post("/upload/").text


def test_progress_is_reported_until_the_worker_is_through(mine):
    address = mine.client.post("/upload/", dropped(nextflow_folder())).url

    assert "No worker is running" in mine.get(address).text
    assert not mine.client.get(f"{address}progress/").json()["over"]
    work_off_queues()
    assert mine.client.get(f"{address}progress/").json()["over"]


def test_a_discarded_preview_leaves_nothing(mine):
    mine.post(f"{mine.preview(nextflow_folder())}discard/")

    assert not Upload.objects.exists()
    assert default_storage.listdir("uploads")[1] == []


def test_only_its_sender_sees_or_confirms_a_preview(mine, teammate):
    assert Visitor(teammate).post(mine.preview(nextflow_folder()), {"visibility": "shared"}).status == 404


def test_uploads_are_throttled(mine, settings):
    settings.RATES_PER_MINUTE = settings.RATES_PER_MINUTE | {"upload": 0}

    assert mine.post("/upload/", dropped(nextflow_folder())).status == 429
    assert not Upload.objects.exists()


def test_a_private_run_sent_again_as_shared_is_not_reported_as_shared(mine, owner):
    owner.upload(run(), options="visibility=private")
    address = mine.preview({"run.json": run(schema="tracehub/1")})

    mine.post(address, {"visibility": "shared"})
    work_off_queues()

    assert "Stored 1 those that were private stay private" in mine.get(address).text


def dated(*names):
    """A file for each run, started a day apart from 2024-05-01."""
    return {
        f"{name}.json": run(name, started_at=f"2024-05-0{day}T10:00") for day, name in enumerate(names, 1)
    }


def test_each_run_is_marked_with_its_date_and_can_be_left_out_or_restored(mine, owner):
    files = dated("known", "withdrawn", "new", "unwanted")
    _, withdrawn = owner.upload(files["known.json"], files["withdrawn.json"], options="task_names=true")[
        "trace_ids"
    ]
    change(mine, "withdraw", trace=withdrawn)
    address, today = mine.preview(files), timezone.now().date()

    page = mine.get(address)
    assert f"2024-05-01 10:00 known since {today}, shared" in page.text
    assert f"2024-05-02 10:00 withdrawn on {today}" in page.text
    assert "2024-05-03 10:00 new" in page.text
    assert "Store 3 runs" in page.text
    (restore,), (*_, unwanted) = page.find("input", name="restore"), page.find("input", name="leave_out")
    mine.post(address, {"visibility": "shared", "restore": restore["value"], "leave_out": unwanted["value"]})
    work_off_queues()

    assert "Stored 2 as shared Duplicates 1 known already Left out 1" in mine.get(address).text
    assert sorted(Trace.objects.values_list("started_on__day", flat=True)) == [1, 2, 3]


def test_private_says_that_it_hides_earlier_runs_and_spares_one_that_is_left_out(mine, outsider):
    mine.upload(dated("first", "second"))
    address = mine.preview(dated("first", "second", "third"))

    page = mine.get(address)
    assert "Private also hides the 2 known runs that are shared now" in page.text
    mine.post(
        address, {"visibility": "private", "leave_out": page.find("input", name="leave_out")[0]["value"]}
    )
    work_off_queues()

    assert "1 run that had been shared is now private" in mine.get(address).text
    assert len(outsider.traces()) == 1


def test_the_summary_counts_unreadable_files(mine):
    cut = '[{"tasks": [{"id": "a"}]}'
    address = mine.preview(nextflow_folder() | {"a.json": cut, "b.json": cut})

    assert "3 runs recognized, 2 unreadable files" in mine.get(address).text
    mine.post(address, {"visibility": "shared"})
    work_off_queues()
    assert "Unreadable files 2" in mine.get(address).text


def test_an_expired_preview_says_so_and_leads_back_to_the_drop_zone(mine):
    address = mine.preview(nextflow_folder())
    Upload.objects.update(created_at=F("created_at") - PREVIEW_LIFETIME)
    tidy_uploads()

    for page in (mine.post(address, {"visibility": "shared"}), mine.post(f"{address}discard/")):
        assert "A preview is deleted after an hour, and none of its runs is stored" in page.text
        assert page.find("a", href="/upload/", **{"class": "button primary"})
