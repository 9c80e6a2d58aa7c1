"""Telling a workspace of runs that were clearly worse than their history."""

import uuid
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.utils import timezone

from tracehub.curation.models import Notice, NoticeReading
from tracehub.curation.notices import LISTED_TRACES
from tracehub.estimates.history.filing import writing
from tracehub.estimates.history.reading import assessed_run, title_of
from tracehub.estimates.models import HistoryRun

_JOINED_WITHIN = timedelta(hours=1)
_MOST_DESCRIBED = 200


class RegressedRun(NamedTuple):
    trace_id: uuid.UUID
    history_id: uuid.UUID
    title: str
    finding: str


def notify_of_regressions() -> None:
    """One notice for each workspace, which takes in a recent one that nobody has read."""
    owed = HistoryRun.objects.filter(notice=HistoryRun.Notice.OWED).exclude(assessment=None)
    for workspace_id in set(owed.values_list("history__workspace", flat=True)):
        with writing(workspace_id):
            runs = owed.filter(history__workspace=workspace_id)
            if ids := list(runs.order_by("-started_at").values_list("pk", flat=True)):
                runs.update(notice=HistoryRun.Notice.SENT)
                _notify(workspace_id, list(map(str, ids)))


def regressed_runs(notices: Iterable[Notice]) -> dict[str, RegressedRun]:
    """Those that the notices list and that still count as worse, by their traces' ids."""
    listed = [pk for notice in notices if notice.action == Notice.Action.REGRESSED for pk in notice.trace_ids]
    rows = HistoryRun.objects.filter(pk__in=listed[:_MOST_DESCRIBED]).select_related("history")
    found = {}
    for row in rows.defer("tasks", "history__task_totals", "history__name_sample"):
        if regressions := assessed_run(row).regressions:
            first = regressions[0]
            # Without its name, which the hub never stores in the clear.
            finding = first.sentence("A task" if first.task_id else None)
            found[str(row.pk)] = RegressedRun(row.pk, row.history_id, title_of(row.history), finding)
    return found


def _notify(workspace_id: int, ids: list[str]) -> None:
    unread = Notice.objects.filter(
        ~Exists(NoticeReading.objects.filter(notice=OuterRef("pk"))),
        workspace=workspace_id,
        action=Notice.Action.REGRESSED,
        created_at__gt=timezone.now() - _JOINED_WITHIN,
    )
    notice = Notice(workspace_id=workspace_id, action=Notice.Action.REGRESSED, trace_count=len(ids))
    for earlier in unread:
        notice.trace_count += earlier.trace_count
        ids += earlier.trace_ids
        earlier.delete()
    notice.trace_ids = ids[:LISTED_TRACES]
    runs = regressed_runs([notice])
    notice.reason = "\n".join(f"{pk}: {runs[pk].finding}" for pk in notice.trace_ids if pk in runs)
    notice.save()
