import io
import json

import pytest
from django.utils import timezone

from tests.people import work_off_queues
from tests.plans import run
from tests.privacy.searching import everything_stored
from tracehub.core.encryption import read_sealed
from tracehub.core.storage import hub_storage
from tracehub.traces import ingest
from tracehub.traces.models import Upload
from tracehub.traces.raw_files import save_raw
from tracehub.traces.uploads import PREVIEW_LIFETIME, accept_upload, tidy_uploads

MARK = b"zq9private"
RAW = json.dumps(run() | {"command": MARK.decode()}).encode()


def opened_with_the_hubs_keys():
    return b"".join(piece for name in hub_storage.names() for piece in read_sealed(name))


@pytest.mark.parametrize("content", [RAW, MARK], ids=["a trace", "no trace"])
def test_it_is_encrypted_while_it_waits_and_gone_once_read(owner, content):
    owner.send("POST", "uploads/", content)
    assert MARK in opened_with_the_hubs_keys()
    assert MARK not in everything_stored()
    work_off_queues()
    assert hub_storage.names() == []


def test_it_is_gone_after_the_reader_fails(owner, monkeypatch):
    monkeypatch.setattr(ingest.formats, "read", lambda *_, **__: 1 / 0)
    assert owner.upload(RAW)["status"] == "failed"
    tidy_uploads()
    assert hub_storage.names() == []


def test_a_preview_keeps_only_the_anonymized_form_and_that_only_for_an_hour(owner):
    accept_upload(member=owner.member, files=[("run.json", io.BytesIO(RAW))], preview=True)
    work_off_queues()
    tidy_uploads()
    assert b"nextflow" in opened_with_the_hubs_keys()
    assert MARK not in opened_with_the_hubs_keys()
    Upload.objects.update(created_at=timezone.now() - PREVIEW_LIFETIME)
    tidy_uploads()
    assert (hub_storage.names(), Upload.objects.count()) == ([], 0)


def test_a_file_that_a_killed_web_process_never_recorded_is_cleared_away(owner, settings):
    name = save_raw("uploads/00000000-0000-0000-0000-000000000000.raw", [("run.json", io.BytesIO(RAW))])
    tidy_uploads()
    assert hub_storage.names() == [name]
    settings.CLAIM_SECONDS = 0
    tidy_uploads()
    assert hub_storage.names() == []
