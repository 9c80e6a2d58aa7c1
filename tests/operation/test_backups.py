import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.core.management import CommandError, call_command

from tests.faults import servers
from tests.plans import run, runs
from tests.privacy.searching import everything_stored
from tests.running_hub import HubUser, RunningHub
from tracehub.accounts.models import User
from tracehub.core.storage import hub_storage
from tracehub.traces.models import Trace

NAMES = ("back", "up", "again")


def manage(*arguments):
    call_command(*map(str, arguments), stdout=io.StringIO())


def test_a_busy_hub_moves_to_postgresql_and_back_with_all_that_it_had_accepted(hub, tmp_path):
    user = hub.create_user(staff=True)
    sent = user.api.post("uploads/?task_names=true", json=run("first", names=NAMES)).json()
    [trace_id] = user.finished(f"uploads/{sent['id']}/")["trace_ids"]
    if not user.api.get("models/").json()["results"]:
        user.finished(f"refreshes/{user.api.post('refreshes/').json()['id']}/")
    accepted, over = [], threading.Event()

    def keep_uploading():
        for number in count():
            response = user.api.post(
                "uploads/?visibility=private", json=run(f"busy-{number}", names=["busy"])
            )
            accepted.append(response.json()["id"])
            if over.wait(0.05):
                return

    with ThreadPoolExecutor() as pool:
        uploading = pool.submit(keep_uploading)
        try:
            hub.manage("backup", tmp_path / "first.zip")
        finally:
            over.set()
        uploading.result()
    backup = tmp_path / "first.zip"
    assert backup.stat().st_mode & 0o777 == 0o600

    if servers.INSTALLED:
        with servers.Postgres() as postgres:
            between = RunningHub(tmp_path / "between", DATABASE_URL=postgres.url, CELERY_BROKER_URL="")
            between.manage("restore", backup)
            between.create_user()  # its id must follow the restored ones
            between.manage("backup", backup := tmp_path / "second.zip")

    restored = RunningHub(tmp_path / "restored", DATABASE_URL="", CELERY_BROKER_URL="")
    restored.manage("restore", backup)
    with restored:
        same = HubUser(restored, user.name, user.password, user.token)
        restored.manage("rotate_keys")
        for route in (f"traces/{trace_id}/", "workspace/key/", f"uploads/{sent['id']}/"):
            assert same.api.get(route).json() == user.api.get(route).json()
        answer = same.api.post("estimates/", json=run(names=NAMES)).json()
        assert answer["model_version"]
        assert answer["runtime_s"]["p50"] == pytest.approx(600, rel=0.1)
        # The backup is of one moment: it has the uploads up to then, each whole.
        kept = [pk for pk in accepted if same.api.get(f"uploads/{pk}/").is_success]
        assert kept == accepted[: len(kept)] != []
        assert [same.finished(f"uploads/{pk}/")["accepted"] for pk in kept] == [1] * len(kept)
        assert len(same.api.get("traces/?mine=true&page_size=1000").json()["results"]) == len(kept) + 1


@pytest.fixture
def backup(owner, tmp_path):
    owner.upload(*runs(150))
    owner.send("POST", "uploads/", run("waiting"))
    manage("backup", tmp_path / "hub.zip")
    return tmp_path / "hub.zip"


def empty_the_hub():
    call_command("flush", interactive=False)
    for name in hub_storage.names():
        hub_storage.delete(name)


def test_every_row_and_file_comes_back_as_it_was(backup):
    before = everything_stored()
    empty_the_hub()
    manage("restore", backup)
    assert sorted(everything_stored().split(b"\n")) == sorted(before.split(b"\n"))


def test_neither_a_hub_nor_a_backup_is_overwritten(backup):
    with pytest.raises(CommandError, match="has accounts"):
        manage("restore", backup)
    with pytest.raises(CommandError, match="exists"):
        manage("backup", backup)
    assert Trace.objects.count() == 150


def test_a_damaged_backup_restores_nothing(backup):
    empty_the_hub()
    with zipfile.ZipFile(backup) as archive:
        last = archive.infolist()[-1]
    content = bytearray(backup.read_bytes())
    content[last.header_offset + len(last.FileHeader()) + last.compress_size // 2] ^= 0xFF
    for damaged in (content, content[:-100], b"text"):
        backup.write_bytes(damaged)
        with pytest.raises(CommandError, match="damaged, or is not a backup"):
            manage("restore", backup)
    assert not User.objects.exists()


@pytest.mark.parametrize(
    "manifest", [{"format_version": 2}, {"format_version": 1, "migrations": [["traces", "9999_later"]]}]
)
def test_a_newer_releases_backup_asks_for_an_upgrade(db, tmp_path, manifest):
    with zipfile.ZipFile(tmp_path / "hub.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
    with pytest.raises(CommandError, match="Upgrade TraceHub"):
        manage("restore", tmp_path / "hub.zip")
