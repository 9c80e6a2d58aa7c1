import pytest

from tests.operation.reading import scrape
from tests.people import refresh
from tests.plans import run, runs


def test_a_private_upload_moves_only_the_figures_that_staff_get(owner, staff, client):
    before = client.get("/metrics").content
    owner.send("POST", "uploads/?visibility=private", run())
    assert client.get("/metrics").content == owner.api.get("/metrics").content == before
    figures = scrape(staff.api.get("/metrics"))
    assert figures["queue_length", "ingest"] == 1
    assert figures["queue_age_seconds", "ingest"] > 0


def test_a_refresh_reports_its_time_and_how_the_last_snapshot_did_on_new_runs(owner, client):
    owner.upload(*runs(6, 600))
    refresh()
    owner.upload(*runs(3, 800, "later"))
    owner.upload(*runs(9, 5, "hidden"), options="visibility=private")
    snapshot = refresh().snapshot
    figures = scrape(client.get("/metrics"))
    assert figures["refresh_duration_seconds"] == pytest.approx(snapshot.training_s)
    assert figures["new_runs_scored"] == 3
    assert figures["new_runs_error_ratio"] == pytest.approx(0.25, abs=0.03)
