"""What was withdrawn, removed or kept private stays so when the same files, or a download, are uploaded."""

import json

import msgspec
import pytest
from django.core import serializers
from django.urls import reverse

from tests.frontend.reading import Visitor, as_shown, change, enrich, nextflow_folder
from tests.people import work_off_queues
from tests.plans import run, runs
from tracehub.accounts.closing import delete_account
from tracehub.curation.metadata import merge_key
from tracehub.traces.models import OverruledValue, Trace, Withdrawal, WithdrawnRun
from tracehub.workflow.pseudonyms import KEY_BYTES, Pseudonymizer
from tracehub.workflow.types import Workflow

OWN_KEY = Pseudonymizer(bytes(KEY_BYTES))
START = "2024-05-01T10:00"


def under_own_key(document):
    return OWN_KEY.anonymize(msgspec.convert(document, Workflow))


def derived(**metadata):
    return run(metadata=metadata, derived_keys=list(metadata))


def download(visitor, address="/traces/traces.jsonl"):
    return visitor.client.get(address).getvalue().decode()


def notes(upload):
    return " ".join(problem["cause"] for problem in upload["problems"])


def test_a_withdrawn_run_stays_gone_for_the_whole_workspace_and_for_no_other(mine, theirs, teammate):
    change(mine, "withdraw", trace=mine.upload(nextflow_folder()))
    again = Visitor(teammate)
    again.post("/workspace/switch/", {"workspace": teammate.workspace.pk})
    address = again.preview(nextflow_folder())

    again.post(address, {"visibility": "shared"})
    work_off_queues()

    assert "Left out 1 run that was withdrawn. To undo that, tick Restore" in again.get(address).text
    assert not Trace.objects.exists()
    assert len(theirs.upload(nextflow_folder())) == 1


@pytest.mark.parametrize("run_id", ["run-1", None])
def test_a_restored_run_is_as_private_as_it_was_and_can_be_withdrawn_again(owner, run_id):
    (pk,) = owner.upload(run(run_id), options="visibility=private")["trace_ids"]
    for _ in range(2):
        owner.send("DELETE", f"traces/{pk}/")
        again = owner.upload(run(run_id))
        assert (again["accepted"], again["duplicates"], again["left_out"], owner.traces()) == (0, 1, 1, [])

        (pk,) = owner.upload(run(run_id), options="restore=true")["trace_ids"]
        assert owner.get(f"traces/{pk}/")["visibility"] == "private"


def test_only_hashes_are_remembered_and_they_go_with_the_workspace(mine, owner):
    (pk,) = owner.upload(run("MARKER", metadata={"MARKER": "MARKER"}))["trace_ids"]
    enrich(mine, pk, {})
    change(mine, "withdraw", trace=pk)

    remembered = [*WithdrawnRun.objects.all(), *OverruledValue.objects.all()]
    assert len(remembered) == 3
    assert "MARKER" not in serializers.serialize("json", remembered)
    delete_account(owner.user)
    assert not WithdrawnRun.objects.exists()
    assert not OverruledValue.objects.exists()


def test_a_derived_value_neither_returns_nor_replaces_an_edited_one(mine, owner):
    partial = derived(samples=2, input_bytes=10, machine_count=1) | {"status": "running"}
    (pk,) = owner.upload(partial)["trace_ids"]
    mine.post(
        f"/traces/{pk}/enrich/", as_shown(mine.get(f"/traces/{pk}/enrich/"), samples="5", input_bytes="")
    )

    whole = derived(samples=6, input_bytes=30, machine_count=3)
    assert "stays so: input_bytes, samples" in notes(owner.upload(whole))

    assert owner.traces()[0]["metadata"] == {"samples": 5, "machine_count": 3}
    assert owner.upload(whole)["duplicates"] == 1


def test_a_key_that_a_reader_derives_stays_removed_when_the_folder_comes_again(mine, owner):
    (pk,) = mine.upload(nextflow_folder())
    assert owner.traces()[0]["metadata"]["samples"]
    change(mine, "enrich", {"remove_keys": "samples"}, trace=pk)

    mine.upload(nextflow_folder())

    assert "samples" not in owner.traces()[0]["metadata"]


def test_a_repeated_value_undoes_no_edit_while_one_typed_anew_replaces_the_old(mine, owner):
    def site_after(sent):
        owner.upload(run(metadata={"site": sent}))
        return owner.traces()[0]["metadata"].get("site")

    assert [site_after(site) for site in ("north", "south", "north")] == ["north", "south", "north"]
    assert Withdrawal.objects.count() == 2
    (pk,) = (trace["id"] for trace in owner.traces())
    for edited in ("east", "west", None):
        owner.send("PATCH", f"traces/{pk}/", {"metadata": {"site": edited}})
        assert site_after("north") == edited
    assert site_after("central") == "central"


def test_what_is_typed_on_a_preview_counts_as_an_edit(mine, owner):
    files = {"run.json": run(metadata={"site": "north", "queue": "long"})}
    (pk,) = mine.upload(files)
    enrich(mine, pk, {"site": "north"})

    mine.upload(files, key=["site", "queue"], value=["south", "long"])
    mine.upload(files)

    assert owner.traces()[0]["metadata"] == {"site": "south", "queue": "long"}


def test_a_removed_key_does_not_return_under_the_name_that_staff_gave_it(owner, staff):
    (pk,) = owner.upload(run(metadata={"hosts": 4}))["trace_ids"]
    owner.send("PATCH", f"traces/{pk}/", {"metadata": {"hosts": None}})
    merge_key(actor=staff.user, name="hosts", into="machine_count")

    owner.upload(run(metadata={"hosts": 4}))

    assert owner.traces()[0]["metadata"] == {}


@pytest.mark.parametrize("withdrawn", [False, True])
@pytest.mark.parametrize(
    "first",
    [
        run(),
        run(started_at=START),
        run(runtime_s=None, names=("trim", "align"), started_at=START, status="running"),
    ],
)
def test_a_changed_key_stops_an_upload(owner, outsider, first, withdrawn):
    (pk,) = owner.upload(under_own_key(first), options="visibility=private")["trace_ids"]
    if withdrawn:
        owner.send("DELETE", f"traces/{pk}/")

    again = owner.upload(run(started_at=first.get("started_at")), run("next", 700))

    assert again["status"] == "failed"
    assert "key has changed" in again["error"]
    assert outsider.traces() == []


def test_a_key_that_is_changed_on_purpose_stores_only_the_other_runs(mine, owner):
    owner.upload(under_own_key(run()), options="visibility=private")
    assert "The pseudonym key has changed" in mine.get(mine.preview({"run.json": run()})).text

    meant = owner.upload(run(), run("next", 700), options="new_key=true")
    later = owner.upload(run(), run("next", 700), run("equal numbers", 700))

    assert [(each["accepted"], each["rejected"]) for each in (meant, later)] == [(1, 1), (1, 1)]
    assert "under another pseudonym key" in notes(later)


def test_downloading_all_and_uploading_it_adds_nothing(mine, owner, outsider):
    (others, *_) = outsider.upload(*runs(3))["trace_ids"]
    own = owner.upload(run(), run(None))["trace_ids"]
    change(mine, "enrich", {"key": "site", "value": "north"}, trace=own)
    details = [json.dumps(owner.get(f"traces/{pk}/")).encode() for pk in (others, *own)]
    before = list(Trace.objects.order_by("pk").values())
    address = mine.preview({"traces.jsonl": download(mine)})
    assert "2 known, 3 another workspace's" in mine.get(address).text

    mine.post(address, {"visibility": "shared"})
    work_off_queues()
    owner.upload(*details)

    assert "Left out 3 runs that other workspaces shared" in mine.get(address).text
    assert list(Trace.objects.order_by("pk").values()) == before


def test_a_download_does_not_bring_back_what_its_owner_has_withdrawn(mine, theirs, owner, outsider):
    ids = owner.upload(*runs(2))["trace_ids"]
    saved = download(theirs)
    change(mine, "withdraw", trace=ids)

    assert outsider.upload(saved.encode(), options="restore=true")["left_out"] == 2
    assert not Trace.objects.exists()


@pytest.mark.parametrize("sent", [run(), run(None), under_own_key(run())], ids=["id", "no id", "own key"])
def test_another_members_own_export_adds_nothing_that_they_share(mine, theirs, owner, outsider, sent):
    owner.upload(sent)
    export = download(mine, reverse("workspace-export", args=[owner.workspace.pk]))

    assert "1 another workspace's" in theirs.get(theirs.preview({"all.jsonl": export})).text
    again = outsider.upload(export.encode(), options="restore=true")

    assert (again["accepted"], again["left_out"], Trace.objects.count()) == (0, 1, 1)
    assert "withdraws it first" in notes(again)


def test_an_export_is_known_though_its_run_is_stored_under_an_earlier_id(mine, owner, outsider):
    owner.upload(run(started_at=START))
    Trace.objects.update(run_key="0" * 20)
    assert outsider.upload(download(mine).encode())["left_out"] == 1


def test_an_export_keeps_its_tags_and_visibility_in_another_workspace(mine, theirs, owner, outsider):
    (opened,) = owner.upload(run("open", 60))["trace_ids"]
    (pk,) = owner.upload(
        run("closed", job_key="ann run.sh", test_profile=True), options="visibility=private"
    )["trace_ids"]
    enrich(mine, pk, {}, tags="cohort, prod")
    export = download(mine, reverse("workspace-export", args=[owner.workspace.pk]))
    assert (
        "1 run is private already, and will stay so" in theirs.get(theirs.preview({"all.jsonl": export})).text
    )

    def kept(visitor):
        documents = map(json.loads, download(visitor, "/traces/traces.jsonl?mine=true").splitlines())
        return sorted(documents, key=lambda each: each["runtime_s"])

    before = kept(mine)
    change(mine, "withdraw", trace=opened)
    theirs.upload({"all.jsonl": export})

    assert kept(theirs) == before
    assert {"job_key", "test_profile"} <= kept(theirs)[1].keys()
    assert sorted((each["visibility"], each["tags"]) for each in outsider.traces("mine=true")) == [
        ("private", ["cohort", "prod"]),
        ("shared", []),
    ]


def test_others_learn_of_a_test_profile_and_of_no_key_or_tag(mine, theirs, owner, outsider):
    (pk,) = owner.upload(run(job_key="ann run.sh", test_profile=True))["trace_ids"]
    enrich(mine, pk, {}, tags="cohort")

    detail, document = outsider.get(f"traces/{pk}/"), json.loads(download(theirs))

    assert "test profile" in theirs.get(f"/traces/{pk}/").text
    assert detail["test_profile"] is document["test_profile"] is True
    assert detail["exported"] == document["exported"] == {"mine": False}
    assert "job_key" not in detail | document
