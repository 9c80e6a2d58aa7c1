import json
import tarfile

import pytest
from django.core.management import CommandError
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from tests.operation.keep_release import RELEASES
from tests.plans import run
from tests.running_hub import HubUser, RunningHub
from tracehub.core.schema import migrate
from tracehub.traces.models import FORMAT_VERSION, Trace


@pytest.mark.parametrize("release", sorted(RELEASES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_released_data_folder_opens_whole(release, tmp_path):
    with tarfile.open(release) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    then = json.loads((tmp_path / "expected.json").read_text())
    with RunningHub(tmp_path, DATABASE_URL="", CELERY_BROKER_URL="") as hub:
        user = HubUser(hub, **then["account"])
        listed = user.api.get("traces/").json()["results"]
        traces = {each["id"]: user.api.get(f"traces/{each['id']}/").json() for each in listed}
        assert sum(bool(trace["tasks"]) for trace in traces.values()) == then["traces"]
        assert traces[then["private_trace"]["id"]].items() >= then["private_trace"].items()

        answer = user.api.post("estimates/", json=then["plan"]).json()
        assert answer["model_version"] == then["estimate"]["model_version"] is not None
        assert answer["cluster"]["id"] == then["estimate"]["cluster"]["id"]
        assert answer["runtime_s"]["p50"] == pytest.approx(then["estimate"]["runtime_s"]["p50"], rel=0.25)
        again = user.api.post("uploads/?visibility=private", json=then["plan"]).json()
        assert user.finished(f"uploads/{again['id']}/")["duplicates"] == 1


def test_a_trace_of_a_newer_format_asks_for_an_upgrade_and_informs_no_answer(owner):
    [trace_id] = owner.upload(run())["trace_ids"]
    Trace.objects.update(format_version=FORMAT_VERSION + 1, body=b"unheard of")
    assert "Upgrade TraceHub" in owner.send("GET", f"traces/{trace_id}/").json()["error"]
    assert "Upgrade TraceHub" in owner.upload(run())["error"]
    assert owner.estimate(run())["runtime_s"] is None


def test_a_database_of_a_newer_release_is_not_opened(db):
    MigrationRecorder(connection).record_applied("traces", "9999_later")
    with pytest.raises(CommandError, match="newer release"):
        migrate()
