"""Who does the work that histories owe, and for how long at a time."""

import logging
import random
import time
import uuid
from datetime import timedelta

from django.db.models import Min
from django.utils import timezone

from tracehub.core.errors import PASSING
from tracehub.estimates.history.assessments import Assessor
from tracehub.estimates.history.filing import file_changes
from tracehub.estimates.history.totals import NEWEST, update_totals
from tracehub.estimates.models import WorkflowHistory
from tracehub.traces.models import TraceChange, Upload

logger = logging.getLogger(__name__)

WORKER_S = 3.0  # at each wake-up
_TURN_S = 0.5  # of one workspace
_LONGEST_DELAY = timedelta(minutes=10)
_MOST_UNASKED = 200  # workflows that a worker assesses after one upload: those that ran last


def keep_histories(seconds: float = WORKER_S) -> None:
    """A worker's part. Workspaces take turns, and one that is still uploading waits."""
    deadline, waiting = time.monotonic() + seconds, _workspaces_with_work()
    # The loop reaches the workspaces that it appends.
    for workspace_id in waiting:
        if (now := time.monotonic()) > deadline:
            return
        try:
            turn = min(deadline, now + _TURN_S)
            if (
                file_changes(workspace_id, turn)
                or update_totals(workspace_id, turn)
                or _assess(workspace_id, turn)
            ):
                waiting.append(workspace_id)
        except PASSING:
            raise
        except Exception:
            logger.exception("The histories of workspace %s could not be updated", workspace_id)


def catch_up(workspace_id: int, seconds: float, first: uuid.UUID | None = None) -> bool:
    """A reader's part, so that a run shows as soon as it is stored. False if changes are left to file."""
    start = time.monotonic()
    halfway = start + seconds / 2
    while (is_behind := file_changes(workspace_id, halfway)) and time.monotonic() < halfway:
        pass
    update_totals(workspace_id, start + seconds, first)
    return not (is_behind and TraceChange.objects.filter(workspace=workspace_id).exists())


def _workspaces_with_work() -> list[int]:
    changed = dict(TraceChange.objects.values_list("workspace").annotate(Min("created_at")))
    found = set(changed)
    for owing in (
        WorkflowHistory.objects.filter(is_stale=True),
        WorkflowHistory.objects.filter(to_assess__gt=0),
    ):
        found.update(owing.values_list("workspace", flat=True).distinct())
    overdue = {workspace for workspace, since in changed.items() if since < timezone.now() - _LONGEST_DELAY}
    found -= set(Upload.objects.filter(status__in=Upload.OPEN).values_list("workspace", flat=True)) - overdue
    return random.sample(sorted(found), len(found))


def _assess(workspace_id: int, deadline: float) -> bool:
    owing = WorkflowHistory.objects.filter(workspace=workspace_id, to_assess__gt=0, is_stale=False)
    unasked = owing.filter(to_assess=NEWEST).order_by("-last_run_at", "-pk").values("pk")
    if unasked[_MOST_UNASKED:].exists():
        WorkflowHistory.objects.filter(pk__in=unasked[_MOST_UNASKED:]).update(to_assess=0)
    queue = (
        owing.defer("totals", "task_totals")
        .select_related("workspace")
        .order_by("-to_assess", "-last_run_at")
    )
    for history in (histories := queue[:_MOST_UNASKED]):
        if not Assessor(history).catch_up(0, history.to_assess, deadline):
            break
        owing.filter(pk=history.pk, version=history.version, to_assess=history.to_assess).update(to_assess=0)
    return bool(histories)
