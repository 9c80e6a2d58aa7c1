from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from tests.people import refresh, work_off_queues
from tests.plans import run, runs
from tracehub.core.claims import ClaimLost, advance, claim_next
from tracehub.core.queues import record_heartbeat
from tracehub.estimates import refreshes
from tracehub.estimates.clusters import label_cluster
from tracehub.estimates.models import Cluster, Refresh, Snapshot
from tracehub.estimates.refreshes import refresh_if_due, request_refresh
from tracehub.estimates.snapshots import NotPublishable, publish
from tracehub.estimates.training import refresh as training
from tracehub.traces.changes import withdraw
from tracehub.traces.models import PoolChange, Trace, Withdrawal, new_trace_id


def age(model, **span):
    model.objects.update(created_at=timezone.now() - timedelta(**span))


def is_due():
    refresh_if_due()
    return Refresh.objects.filter(status="queued").exists()


def test_a_refresh_publishes_a_snapshot_with_clusters_whose_labels_last(owner, outsider):
    owner.upload(*runs(4), *runs(4, 50, "other", names=("a", "b")))
    outsider.upload(run(engine="secret"), options="visibility=private")
    first = refresh().snapshot
    answer = outsider.estimate(run())
    assert (answer["model_version"], answer["cluster"]["median_runtime_s"]) == (first.version, 600)
    assert outsider.get("models/")["results"][0]["engines"] == {"nextflow": 8}

    label_cluster(Cluster.objects.get(number=answer["cluster"]["id"]), "RNA")
    owner.upload(run("one more"))
    second = refresh().snapshot
    answer = outsider.estimate(run())
    assert answer["model_version"] == second.version
    assert outsider.get(f"clusters/{answer['cluster']['id']}/")["label"] == "RNA"


def test_a_refresh_of_an_empty_hub_says_why_it_has_no_snapshot(owner):
    assert "no shared trace" in refresh().message
    assert not Snapshot.objects.exists()


def test_a_clearly_worse_snapshot_is_kept_but_not_published(owner, verdict):
    owner.upload(run())
    good = refresh().snapshot
    verdict.objection = "Twice the error."
    assert "Twice the error." in refresh().message
    assert owner.estimate(run())["model_version"] == good.version


def test_a_refresh_says_so_if_it_holds_back_the_only_snapshot_which_staff_may_still_publish(owner, verdict):
    owner.upload(run())
    verdict.objection = "Twice the error."
    held = refresh()
    assert held.status == "done"
    assert "Twice the error. With no snapshot" in held.message
    publish(held.snapshot)
    assert owner.estimate(run())["model_version"] == held.snapshot.version


def test_a_withdrawal_replaces_the_snapshot_even_by_a_worse_one_and_cannot_be_rolled_back(owner, verdict):
    [trace_id] = owner.upload(run("early"))["trace_ids"]
    owner.upload(run("kept"))
    tainted = refresh().snapshot
    owner.send("PATCH", f"traces/{trace_id}/", {"visibility": "private"})
    with pytest.raises(NotPublishable, match="left the pool"):
        publish(tainted)
    age(Withdrawal, seconds=10)
    assert is_due()
    verdict.objection = "Worse."
    clean = refresh().snapshot
    assert list(Snapshot.objects.values_list("version", "published", "trace_count")) == [
        (clean.version, True, 1)
    ]
    assert all(
        name.startswith(clean.prefix.split("/")[1]) for name in default_storage.listdir("snapshots")[1]
    )


def test_withdrawing_a_trace_that_no_snapshot_holds_needs_no_refresh(owner, verdict):
    owner.upload(run("old"))
    refresh()
    withdraw(Trace.objects.filter(pk__in=owner.upload(run("new"))["trace_ids"]))
    age(Withdrawal, seconds=10)
    assert not is_due()


def test_a_refresh_comes_by_itself_once_enough_has_changed_and_the_uploads_pause(owner):
    owner.upload(*runs(5))
    age(PoolChange, minutes=5)
    assert not is_due()
    owner.upload(*runs(30))
    assert not is_due()
    age(PoolChange, minutes=5)
    assert is_due()


def test_a_single_new_trace_is_learned_within_a_day(owner):
    owner.upload(run())
    age(PoolChange, hours=25)
    assert is_due()


def test_two_refreshes_never_run_at_once(owner, staff):
    first = request_refresh(user=staff.user)
    assert request_refresh(user=staff.user) == first
    advance(claim_next(Refresh), started_at=timezone.now())
    assert request_refresh(user=staff.user) == first
    owner.upload(run())
    assert request_refresh(user=staff.user) != first
    assert claim_next(Refresh) is None


def test_a_request_restarts_an_automatic_refresh_that_is_out_of_date(owner, staff):
    request_refresh()
    automatic = claim_next(Refresh)
    advance(automatic, started_at=timezone.now())
    owner.upload(run())
    assert request_refresh(user=staff.user).status == "queued"
    with pytest.raises(ClaimLost):
        advance(automatic, progress=0.5)


def test_a_damaged_snapshot_gives_way_to_the_last_good_one(owner, verdict):
    owner.upload(run())
    good, damaged = refresh().snapshot, refresh().snapshot
    name = damaged.file_name("traces.safetensors")
    default_storage.delete(name)
    default_storage.save(name, ContentFile(b"noise"))
    assert owner.estimate(run())["model_version"] == good.version
    assert "checksum" in owner.get(f"models/{damaged.version}/")["damage"]
    assert is_due()


def test_a_requested_refresh_learns_from_the_uploads_that_came_before_it(staff, verdict, monkeypatch):
    staff.send("POST", "uploads/", run())
    record_heartbeat("ingest")
    monkeypatch.setattr(training.time, "sleep", lambda _: work_off_queues())
    request_refresh(user=staff.user)
    assert refresh().snapshot.trace_count == 1


def test_a_trace_withdrawn_as_a_warm_start_begins_still_leaves_the_models(owner, verdict, monkeypatch):
    leaving = Trace.objects.filter(pk__in=owner.upload(run("leaving"))["trace_ids"])
    owner.upload(run("kept"))
    refresh()
    monkeypatch.setattr(training, "_may_start_from", lambda *_: withdraw(leaving))
    heir = refresh().snapshot
    with pytest.raises(NotPublishable, match="left the pool"):
        publish(heir)
    assert [refresh().snapshot] == list(Snapshot.objects.all())


def test_a_withdrawal_that_commits_late_is_not_forgotten_unseen(owner, verdict, monkeypatch):
    [held] = owner.upload(run())["trace_ids"]
    refresh()
    Withdrawal.objects.create(pk=9, trace_id=new_trace_id())
    age(Withdrawal, seconds=10)
    monkeypatch.setattr(refreshes, "holds_any", lambda *_: not Withdrawal.objects.create(pk=8, trace_id=held))
    assert not is_due()
    assert Withdrawal.objects.get().pk == 8
