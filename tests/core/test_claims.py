import errno
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from tests.people import work_off_queues
from tests.plans import run, runs
from tracehub.core.claims import MAX_ATTEMPTS, ClaimLost, claim_next, drain
from tracehub.server.logs import Formatter
from tracehub.traces import ingest
from tracehub.traces.models import Trace, Upload
from tracehub.traces.uploads import tidy_uploads


def let_claims_run_out():
    Upload.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))


def test_claimed_work_is_left_alone_until_the_claim_runs_out(owner):
    owner.send("POST", "uploads/", run())
    first = claim_next(Upload)
    assert claim_next(Upload) is None
    let_claims_run_out()
    second = claim_next(Upload)
    with pytest.raises(ClaimLost):
        ingest.ingest(first)
    ingest.ingest(second)
    assert Trace.objects.count() == Upload.objects.get().accepted == 1


def test_an_interrupted_upload_goes_on_where_it_stopped(owner, monkeypatch):
    monkeypatch.setattr(ingest, "_BATCH_RUNS", 2)
    store = ingest.store

    def store_until_the_disk_is_full(upload, batch):
        stored = store(upload, batch)
        if Trace.objects.count() > 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return stored

    monkeypatch.setattr(ingest, "store", store_until_the_disk_is_full)
    upload = owner.upload(*runs(5))
    assert (upload["status"], upload["accepted"], upload["error"]) == ("processing", 2, "The disk is full.")
    monkeypatch.setattr(ingest, "store", store)
    let_claims_run_out()
    work_off_queues()
    upload = owner.get(f"uploads/{upload['id']}/")
    assert (upload["status"], upload["accepted"], upload["duplicates"], upload["error"]) == ("done", 5, 0, "")


def test_work_waits_out_a_full_disk_however_long(owner):
    def fill_the_disk(_upload):
        raise OSError(errno.ENOSPC, "No space left on device")

    sent = owner.send("POST", "uploads/", run())
    for _ in range(2 * MAX_ATTEMPTS):
        drain(Upload, fill_the_disk)
        let_claims_run_out()
    assert owner.outcome(sent)["accepted"] == 1


def test_work_that_stops_its_worker_every_time_fails_and_its_raw_file_goes(owner):
    owner.send("POST", "uploads/", run())
    for _ in range(MAX_ATTEMPTS):
        assert claim_next(Upload)
        let_claims_run_out()
    assert claim_next(Upload) is None
    tidy_uploads()
    assert "stopped each time" in Upload.objects.get(status="failed").error
    assert default_storage.listdir("uploads")[1] == []


def test_an_unexpected_error_fails_the_work_without_quoting_its_data(owner, caplog):
    owner.send("POST", "uploads/", run())
    caplog.handler.setFormatter(Formatter())
    name = "-".join(["secret", "name"])
    drain(Upload, lambda upload: {}[name])
    assert "KeyError" in Upload.objects.get(status="failed").error
    assert name not in Upload.objects.get().error + caplog.text
