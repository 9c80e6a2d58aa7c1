from django.utils import timezone

from tests.curation.curating import audit_log, post, unmeasured
from tests.people import refresh, work_off_queues
from tests.plans import run, runs
from tests.visiting import act, text
from tracehub.core.claims import advance, claim_next, finish
from tracehub.curation.admin.training_report import describe_reports
from tracehub.estimates.models import Cluster, Refresh
from tracehub.traces import ingest
from tracehub.traces.models import Upload


def test_staff_label_roll_back_and_publish_but_cannot_bring_a_quarantined_trace_back(
    owner, staff, admin_site
):
    trace, *_ = owner.upload(*unmeasured(*runs(4)))["trace_ids"]
    first, second = refresh().snapshot.pk, refresh().snapshot.pk
    post(staff, f"models/{second}/publish/")
    cluster = Cluster.objects.get(snapshot=second)
    act(admin_site, "estimates/cluster", "set_label", cluster.pk, text="Draft")
    assert post(staff, f"clusters/{cluster.number}/label/", {"text": "RNA"})["label"] == "RNA"
    act(admin_site, "estimates/snapshot", "publish", first)
    assert owner.estimate(run())["model_version"] == first
    assert owner.get("clusters/")["results"][0]["label"] == "RNA"
    assert "Runtime</h3>" in text(admin_site.get(f"/admin/estimates/snapshot/{first}/change/"))
    post(staff, "traces/quarantine/", {"ids": [trace], "reason": "Wrong"})
    assert "left the pool" in post(staff, f"models/{second}/publish/", status=409)["error"]
    assert [action for _, action, _ in audit_log(staff)] == [
        "publish",
        "label",
        "label",
        "roll back",
        "quarantine",
    ]


def test_a_report_becomes_a_table_and_curves():
    report = {
        "objection": None,
        "scores": {"mae_s": {"model": 1234.5}, "r2": {"median": 0.5}},
        "curves": {"loss": [4, 2, 3]},
    }
    [model] = describe_reports({"runtime": report})
    assert model["rows"] == [("mae s", ["1,234", "-"]), ("r2", ["-", "0.5"])]
    assert model["curves"][0]["points"].endswith("56.0,12.0 183.0,120.0 310.0,66.0")


def test_a_refresh_from_either_route_is_logged_and_shows_its_progress(staff, admin_site):
    page = admin_site.post("/admin/estimates/refresh/start/").url
    assert "Waiting for a worker" in text(admin_site.get(page))
    running = claim_next(Refresh)
    advance(running, stage="Clustering", progress=0.4)
    assert 'value="0.400"></progress> Clustering' in text(admin_site.get(page))
    staff.send("POST", "refreshes/")
    finish(running, message="All done.")
    assert "data-follow" not in text(admin_site.get(page))
    assert audit_log(staff) == [("staff", "refresh", "")] * 2


def test_an_upload_that_failed_after_it_was_read_is_stored_by_a_retry(owner, staff, admin_site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ingest, "store", lambda *_: 1 / 0)
        upload = owner.upload(run())
    [failure] = staff.get("admin/failures/")
    assert "ZeroDivisionError" in failure["error"]
    assert "1</strong> upload failed" in text(admin_site.get("/admin/"))
    act(admin_site, "traces/upload", "retry", upload["id"])
    work_off_queues()
    assert len(owner.traces()) == 1
    assert staff.get("admin/failures/") == []
    post(staff, f"failures/{upload['id']}/retry/", status=409)
    assert audit_log(staff) == [("staff", "retry", "")]


def test_an_upload_that_was_never_read_must_be_sent_again(owner, staff):
    upload = owner.send("POST", "uploads/", run()).json()
    finish(claim_next(Upload), error="Gave up after 5 attempts.")
    assert "send it again" in post(staff, f"failures/{upload['id']}/retry/", status=409)["error"]


def test_a_failed_refresh_is_retried_even_while_another_waits(staff):
    failed = Refresh.objects.create(status="failed", error="The disk is full.", finished_at=timezone.now())
    for _ in range(2):
        post(staff, f"failures/{failed.pk}/retry/", status=202)
    finish(claim_next(Refresh))
    assert claim_next(Refresh) is None
    assert staff.get("admin/failures/") == []
