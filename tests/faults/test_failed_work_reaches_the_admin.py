import contextlib
import json
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from tests.people import refresh
from tests.plans import run, runs
from tests.visiting import signed_in, text
from tracehub.core.claims import MAX_ATTEMPTS, claim_next, drain
from tracehub.estimates import loading
from tracehub.estimates.models import Refresh, Snapshot
from tracehub.estimates.refreshes import request_refresh
from tracehub.estimates.snapshots import switch_to
from tracehub.traces.ingest import ingest
from tracehub.traces.models import Upload
from tracehub.traces.uploads import tidy_uploads


def test_an_upload_that_kills_each_worker_is_given_up_and_holds_up_no_other(owner, staff, settings):
    settings.CLAIM_SECONDS = 0.001
    deadly, harmless = (owner.send("POST", "uploads/", run(name)).json()["id"] for name in "ab")

    def die_at_one(upload):
        if str(upload.id) == deadly:
            os.kill(os.getpid(), signal.SIGKILL)
        ingest(upload)

    endings = []
    while 0 not in endings:
        connection.close()
        worker = multiprocessing.get_context("fork").Process(target=drain, args=(Upload, die_at_one))
        worker.start()
        worker.join()
        endings.append(worker.exitcode)
    tidy_uploads()
    assert endings == [-signal.SIGKILL] * MAX_ATTEMPTS + [0]
    assert owner.get(f"uploads/{harmless}/")["accepted"] == 1
    assert "Gave up after 5 attempts" in owner.get(f"uploads/{deadly}/")["error"]
    assert default_storage.listdir("uploads")[1] == []
    assert "upload failed" in text(signed_in(staff).get("/admin/"))


def test_refreshes_asked_for_and_claimed_at_once_are_one(staff):
    def at_once(action):
        def act(_):
            with contextlib.closing(connection):
                return action()

        with ThreadPoolExecutor(8) as pool:
            return set(pool.map(act, range(8))) - {None}

    assert len(at_once(lambda: request_refresh(user=staff.user))) == 1
    assert len(at_once(lambda: claim_next(Refresh))) == 1
    assert [each["status"] for each in staff.get("refreshes/")["results"]] == ["processing"]


def overwrite(snapshot, file, content):
    default_storage.replace(snapshot.file_name(file), ContentFile(content))


def cut_short(snapshot):
    overwrite(snapshot, "runtime.safetensors", b"cut")


def lose_a_file(snapshot):
    default_storage.delete(snapshot.file_name("runtime.json"))


def write_nonsense_with_its_checksum(snapshot):
    nonsense = json.dumps({"bytes": {}}).encode()
    overwrite(snapshot, "runtime.json", nonsense)
    snapshot.digests["runtime.json"] = sha256(nonsense).hexdigest()


def come_from_a_newer_release(snapshot):
    snapshot.format_version += 1


def test_however_a_snapshot_is_damaged_the_last_good_one_answers(owner, staff, monkeypatch):
    owner.upload(*runs(4))
    good = refresh().snapshot
    for damage, cause in {
        cut_short: "does not match its checksum",
        lose_a_file: "is missing",
        write_nonsense_with_its_checksum: "do not work",
        come_from_a_newer_release: "Upgrade TraceHub",
    }.items():
        copy = Snapshot.objects.get(pk=good.pk)
        copy.pk, copy.published, copy.prefix = None, False, f"snapshots/{damage.__name__}"
        for file in good.digests:
            with default_storage.open(good.file_name(file)) as stored:
                default_storage.save(copy.file_name(file), stored)
        damage(copy)
        copy.save()
        switch_to(copy)
        assert owner.estimate(run())["model_version"] == good.version
        assert cause in staff.get(f"models/{copy.version}/")["damage"]
    assert "snapshots damaged" in text(signed_in(staff).get("/admin/"))

    def run_out_of_memory(_snapshot):
        raise MemoryError

    monkeypatch.setattr(loading, "_loaded", {})
    monkeypatch.setattr(loading, "read_state_dicts", run_out_of_memory)
    answer = owner.estimate(run())
    assert (answer["model_version"], answer["runtime_s"]["p50"]) == (None, pytest.approx(600, rel=0.05))
    assert Snapshot.objects.get(published=True) == good
