import json
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import msgspec
import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from tests.faults.servers import INSTALLED, Postgres
from tests.operation.keep_release import RELEASES
from tests.plans import run
from tests.running_hub import HubUser, RunningHub, wait_for
from tracehub.core.schema import migrate
from tracehub.traces.models import FORMAT_VERSION, Trace
from tracehub.workflow.pseudonyms import KEY_BYTES, Pseudonymizer
from tracehub.workflow.types import Workflow


def label_cluster(file, number, text):
    """As staff did under the release."""
    plans = """SELECT json_group_array(fingerprint) FROM estimates_clusterplan
        WHERE cluster_id IN (SELECT id FROM estimates_cluster WHERE number = ?)"""
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(
            f"INSERT INTO estimates_clusterlabel (text, plans) VALUES (?, ({plans}))", (text, number)
        )


@pytest.mark.parametrize("release", sorted(RELEASES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_released_data_folder_opens_whole(release, tmp_path):
    with tarfile.open(release) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    then = json.loads((tmp_path / "expected.json").read_text())
    label_cluster(tmp_path / "data" / "hub.sqlite3", then["estimate"]["cluster"]["id"], "Kept")
    with RunningHub(tmp_path, DATABASE_URL="", CELERY_BROKER_URL="") as hub:
        user = HubUser(hub, **then["account"])
        listed = user.api.get("traces/").json()["results"]
        traces = {each["id"]: user.api.get(f"traces/{each['id']}/").json() for each in listed}
        assert sum(bool(trace["tasks"]) for trace in traces.values()) == then["traces"]
        assert traces[then["private_trace"]["id"]].items() >= then["private_trace"].items()

        answer = user.api.post("estimates/", json=then["plan"]).json()
        assert answer["runtime_s"]["p50"] == pytest.approx(then["estimate"]["runtime_s"]["p50"], rel=0.25)
        # The hub retrains by itself, if this release cannot run the snapshot.
        wait_for(lambda: user.api.post("estimates/", json=then["plan"]).json()["model_version"])
        cluster = user.api.post("estimates/", json=then["plan"]).json()["cluster"]
        assert user.api.get(f"clusters/{cluster['id']}/").json()["label"] == "Kept"
        again = user.api.post("uploads/?visibility=private", json=then["plan"]).json()
        assert user.finished(f"uploads/{again['id']}/")["duplicates"] == 1
        rekeyed = Pseudonymizer(bytes(KEY_BYTES)).anonymize(msgspec.convert(then["plan"], Workflow))
        again = user.api.post("uploads/", json=msgspec.to_builtins(rekeyed)).json()
        assert "key has changed" in user.finished(f"uploads/{again['id']}/")["error"]


def test_a_trace_of_a_newer_format_asks_for_an_upgrade_and_informs_no_answer(owner):
    [trace_id] = owner.upload(run())["trace_ids"]
    Trace.objects.update(format_version=FORMAT_VERSION + 1, body=b"unheard of")
    assert "Upgrade TraceHub" in owner.send("GET", f"traces/{trace_id}/").json()["error"]
    assert "Upgrade TraceHub" in owner.upload(run())["error"]
    assert owner.estimate(run())["runtime_s"] is None


@pytest.mark.parametrize(
    "opening", [migrate, lambda: call_command("migrate")], ids=["serve", "manage migrate"]
)
def test_a_database_of_a_newer_release_is_not_opened(db, opening):
    MigrationRecorder(connection).record_applied("traces", "9999_later")
    with pytest.raises(CommandError, match="newer release"):
        opening()


@pytest.mark.skipif(not INSTALLED, reason="PostgreSQL is not installed")
def test_two_hosts_that_migrate_at_once_take_turns(tmp_path):
    command = [sys.executable, "-m", "tracehub.server", "migrate"]
    with Postgres("fsync=off") as postgres, psycopg.connect(postgres.url, autocommit=True) as database:
        # A table that is being made holds both up, so that neither is done before the other has started.
        with database.transaction(force_rollback=True):
            database.execute("CREATE TABLE django_migrations (id int)")
            environments = [
                RunningHub(tmp_path / host, DATABASE_URL=postgres.url).environment for host in "ab"
            ]
            hosts = [
                subprocess.Popen(command, env=each, stdout=subprocess.PIPE, text=True)
                for each in environments
            ]
            sessions = "SELECT pg_stat_clear_snapshot(), count(*) FROM pg_stat_activity WHERE client_port > 0"
            wait_for(lambda: database.execute(sessions).fetchone()[1] == 3)
        printed = [host.communicate(timeout=120)[0] for host in hosts]
    assert [host.returncode for host in hosts] == [0, 0]
    assert sorted("No migrations to apply" in text for text in printed) == [False, True]
