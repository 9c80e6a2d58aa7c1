import contextlib
import io
import json
import re

import pytest
from cryptography.fernet import Fernet, InvalidToken
from django.core.files.base import ContentFile
from django.core.management import call_command

from tests.people import work_off_queues
from tests.plans import run
from tests.privacy.searching import everything_stored
from tracehub.core.encryption import cipher, unseal
from tracehub.core.storage import hub_storage
from tracehub.server import rotation


@pytest.fixture
def check_that_all_still_opens(owner):
    """Stores one of everything that is sealed."""
    key = owner.get("workspace/key/")
    stored = owner.upload(run("stored"), {"tasks": []}, options="task_names=true")
    answered = owner.send("POST", "estimate-batches/", {"plans": [run("answered")]}).json()
    work_off_queues()
    waiting = owner.send("POST", "uploads/", run("stored"))

    def check():
        assert owner.get("workspace/key/") == key
        assert owner.get(f"uploads/{stored['id']}/")["problems"] == stored["problems"] != []
        assert owner.get(f"traces/{stored['trace_ids'][0]}/")["tasks"][0]["id"] == "trim"
        assert owner.get(f"estimate-batches/{answered['id']}/")["results"][0]["run_id"] == "answered"
        assert owner.outcome(waiting)["duplicates"] == 1

    return check


def rotate():
    call_command("rotate_keys", stdout=io.StringIO())


def opened_by(key):
    """How many tokens `key` opens, anywhere in the database and the files."""
    count = 0
    for token in re.findall(rb"gAAAAA[\w=-]{90,}", everything_stored()):
        with contextlib.suppress(InvalidToken):
            count += bool(Fernet(key).decrypt(token))
    return count


def test_the_old_keys_open_nothing_afterwards(check_that_all_still_opens, settings):
    old = json.loads(settings.KEYS_FILE.read_text())
    sealed = opened_by(old["encryption_keys"][0])
    rotate()
    new = json.loads(settings.KEYS_FILE.read_text())
    assert opened_by(new["encryption_keys"][0]) == sealed == 5
    assert not any(map(opened_by, old["encryption_keys"]))
    assert new["secret_key"] != old["secret_key"]
    assert settings.KEYS_FILE.stat().st_mode & 0o777 == 0o600
    rotate()
    assert not set(old["encryption_keys"]) & set(
        json.loads(settings.KEYS_FILE.read_text())["encryption_keys"]
    )
    check_that_all_still_opens()


def test_interrupted_rotations_lose_nothing(check_that_all_still_opens, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(rotation, "_reseal_file", interrupt)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            rotate()
    check_that_all_still_opens()


def test_what_a_slow_process_sealed_before_a_rotation_can_still_be_read(owner):
    slow = cipher()
    rotate()
    assert unseal(slow.encrypt(b"late")) == b"late"


def test_a_file_that_is_deleted_meanwhile_does_not_come_back(owner):
    hub_storage.replace("uploads/gone.raw", ContentFile(b"resealed"))
    assert hub_storage.names() == []
