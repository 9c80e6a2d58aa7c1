import sqlite3
import threading
from unittest.mock import Mock

import pytest
from django.db import connection

from tests.curation.curating import post
from tests.plans import runs
from tests.visiting import act
from tracehub.traces import changes
from tracehub.traces.models import Trace

_TRACES = 5


def write_once(started, pooled):
    """Waits for the lock as the hub's other processes do, and notes how many traces were in the pool."""
    started.wait(10)
    other = sqlite3.connect(connection.settings_dict["NAME"], timeout=10)
    other.execute("BEGIN IMMEDIATE")
    pooled.extend(other.execute("SELECT count(*) FROM traces_trace WHERE pooled").fetchone())
    other.close()


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite has one lock for all writers")
@pytest.mark.parametrize(
    ("model", "action"),
    [
        ("traces/trace", "quarantine"),
        ("traces/trace", "delete"),
        ("accounts/user", "suspend"),
        ("accounts/user", "delete"),
        ("accounts/workspace", "delete"),
    ],
)
def test_another_writer_gets_a_turn_before_a_large_decision_ends(
    owner, admin_site, monkeypatch, model, action
):
    ids = owner.upload(*runs(_TRACES))["trace_ids"]
    chosen = {"accounts/user": [owner.user.pk], "accounts/workspace": [owner.workspace.pk]}.get(model, ids)
    started, pooled = threading.Event(), []
    record = changes.record_withdrawal

    def record_and_tell(ids):
        started.set()
        record(ids)

    monkeypatch.setattr(changes, "_ROWS_AT_A_TIME", 1)
    monkeypatch.setattr(changes, "record_withdrawal", record_and_tell)
    writer = threading.Thread(target=write_once, args=[started, pooled])
    writer.start()
    act(admin_site, model, action, *chosen, reason="Spam")
    writer.join()
    assert 0 < pooled[0] < _TRACES
    assert not Trace.objects.filter(pooled=True).exists()


def test_an_approval_that_was_interrupted_can_be_repeated(owner, staff, admin_site, monkeypatch):
    owner.upload(*runs(_TRACES))
    post(staff, f"contributors/{owner.user.pk}/suspend/", {"reason": "Spam"})
    with monkeypatch.context() as patch:
        patch.setattr(changes, "_record_addition", Mock(side_effect=OSError))
        post(staff, f"contributors/{owner.user.pk}/approve/", status=503)
    assert "1 account was approved" in act(admin_site, "accounts/user", "approve", owner.user.pk)
    assert Trace.objects.filter(pooled=True).count() == _TRACES
