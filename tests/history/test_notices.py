from datetime import timedelta

from django.utils import timezone

from tests.history.nightly import HOUR, history, job, night, nights, notices
from tests.visiting import signed_in, text
from tracehub.estimates.models import HistoryRun
from tracehub.traces.models import Trace, Upload

SLOW = {"seconds": 6 * HOUR}


def test_a_slow_run_is_told_once_to_its_workspace_alone(owner, teammate, outsider, staff):
    owner.upload(*nights(4), options="task_names=true")
    assert notices(owner) == []
    [slow] = owner.upload(night(4, align=SLOW), options="task_names=true")["trace_ids"]
    [notice] = notices(teammate)
    assert (notice["action"], notice["trace_ids"]) == ("regressed", [slow])
    assert notice["reason"] == f"{slow}: The run took 9h, against the expected 4h."
    assert notices(outsider) == []
    assert "worse" not in text(signed_in(staff).get("/admin/curation/notice/"))
    page = text(signed_in(owner).get("/account/notices/"))
    assert f'href="/workflows/{history(owner)["id"]}/">NIGHTLY</a>' in page
    owner.send("PATCH", f"traces/{slow}/", {"metadata": {"note": "seen"}})
    assert notices(owner) == [notice]


def test_a_bulk_upload_in_parts_raises_one_notice(owner):
    for part in range(3):
        names = [f"job_{part}_{letter}" for letter in "abcdefgh"]
        owner.upload(
            *[
                job(day, name, seconds=HOUR * (5 if day == 4 else 1), run_id=f"{name} {day}")
                for name in names
                for day in range(5)
            ]
        )
        [notice] = notices(owner)
    assert (notice["trace_count"], len(notice["trace_ids"])) == (24, 20)


def test_a_notice_that_was_read_is_followed_by_a_new_one(owner):
    owner.upload(*nights(4), night(4, align=SLOW))
    notices(owner)
    signed_in(owner).get("/account/notices/")
    owner.upload(night(5, every={"seconds": 9 * HOUR}))
    assert [each["trace_count"] for each in notices(owner)] == [1, 1]


def test_a_bad_run_of_long_ago_is_marked_but_is_no_news(owner):
    owner.upload(*[night(day, align=SLOW if day == 4 else None) for day in range(11)])
    assert sum(bool(run["regressions"]) for run in history(owner)["runs"]) == 1
    assert notices(owner) == []


def test_runs_that_were_stored_long_ago_are_no_news(owner):
    owner.upload(*nights(4), night(4, align=SLOW))
    Trace.objects.update(created_at=timezone.now() - timedelta(days=30))
    assert history(owner)["last_run"]["regressions"]
    assert notices(owner) == []


def test_jobs_with_a_default_name_are_no_measure_of_each_other(owner):
    owner.upload(
        *[job(day, "wrap", seconds=HOUR * (9 if day == 4 else 1), positional_ids=True) for day in range(5)]
    )
    assert notices(owner) == []


def test_the_worker_waits_until_the_workspaces_uploads_are_stored(owner):
    owner.upload(*nights(2))
    assert owner.send("POST", "uploads/", night(2)).status_code == 202
    notices(owner)
    assert not HistoryRun.objects.exists()
    Upload.objects.update(status="done")
    notices(owner)
    assert HistoryRun.objects.count() == 2
