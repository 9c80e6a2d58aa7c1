"""When the models are trained again."""

import contextlib
from datetime import datetime, timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Max, Min, Sum
from django.utils import timezone

from tracehub.accounts import audit
from tracehub.accounts.models import User
from tracehub.core.bulk import groups_of
from tracehub.core.claims import requeue
from tracehub.core.queues import wake_after_commit
from tracehub.estimates.forgetting import LONGEST_WAIT, due_withdrawals
from tracehub.estimates.models import FORMAT_VERSION, Refresh, Snapshot
from tracehub.estimates.snapshot_files import holds_any
from tracehub.traces.models import PoolChange, Withdrawal
from tracehub.traces.uploads import on_their_way_to_the_pool

ENOUGH_TRACES = 20
ENOUGH_GROWTH = 0.05
SCHEDULE = timedelta(days=1)
PAUSE_AFTER_FAILURE = timedelta(minutes=5)
RECORD_LIFETIME = timedelta(days=90)
_ROWS_AT_A_TIME = 1000


def request_refresh(*, user: User | None = None, reason: str = "Requested") -> Refresh:
    """A refresh that will see the pool as it is now: one under way if it does, or else the next."""
    while True:
        with contextlib.suppress(IntegrityError), transaction.atomic():
            open_ones = Refresh.objects.select_for_update().filter(status__in=Refresh.OPEN)
            by_status = {refresh.status: refresh for refresh in open_ones}
            if waiting := by_status.get(Refresh.Status.QUEUED):
                return waiting
            running = by_status.get(Refresh.Status.PROCESSING)
            if running and not _changed_since(running.started_at):
                return running
            if running and user and not running.requested_by_id:
                # Nobody waits for an automatic refresh, and its result is out of date already.
                requeue(running, requested_by=user, reason=reason, started_at=None, stage="", progress=0)
                return Refresh.objects.get(pk=running.pk)
            wake_after_commit(Refresh.queue)
            return Refresh.objects.create(requested_by=user, reason=reason)


def refresh_for(actor: User) -> Refresh:
    Snapshot.objects.filter(pinned=True).update(pinned=False)
    refresh = request_refresh(user=actor)
    audit.record(actor, "refresh", refresh)
    return refresh


def refresh_if_due() -> None:
    now = timezone.now()
    if Refresh.objects.filter(status__in=Refresh.OPEN).exists():
        return
    last = Refresh.objects.order_by("-created_at").first()
    if last and last.error and last.finished_at and now - last.finished_at < PAUSE_AFTER_FAILURE:
        return
    if reason := _withdrawal_reason(now) or _damage_reason() or _growth_reason(now):
        request_refresh(reason=reason)


def tidy_refreshes() -> None:
    Refresh.objects.filter(finished_at__lt=timezone.now() - RECORD_LIFETIME).delete()


def forget(model: type[PoolChange | Withdrawal], ids: list[int]) -> None:
    # Not by time or by range: a row with a lower id may have been committed after these were read.
    for group in groups_of(ids, _ROWS_AT_A_TIME):
        model.objects.filter(pk__in=group).delete()


def _changed_since(start: datetime | None) -> bool:
    if on_their_way_to_the_pool().exists():
        return True
    return start is not None and any(
        model.objects.filter(created_at__gte=start).exists() for model in (PoolChange, Withdrawal)
    )


def _withdrawal_reason(now: datetime) -> str | None:
    if not (withdrawals := due_withdrawals(now)):
        return None
    if any(holds_any(snapshot, withdrawals.values()) for snapshot in Snapshot.objects.defer("reports")):
        return "Traces or their values left the pool"
    with transaction.atomic():
        forget(Withdrawal, list(withdrawals))
        _write_off(len(withdrawals))
    return None


def _write_off(traces: int) -> None:
    """Traces that came and went between two refreshes are no reason for another."""
    spent = []
    for pk, added in PoolChange.objects.order_by("-pk").values_list("pk", "traces")[:traces]:
        if added > traces:
            PoolChange.objects.filter(pk=pk).update(traces=added - traces)
            break
        spent.append(pk)
        traces -= added
    forget(PoolChange, spent)


def _damage_reason() -> str | None:
    newest = Snapshot.objects.order_by("-version").only("damage", "format_version").first()
    if newest and newest.format_version < FORMAT_VERSION:
        return "An earlier release trained the newest snapshot"
    return "The newest snapshot is damaged" if newest and newest.damage else None


def _recent_withdrawals() -> int:
    """To change a value, or to hide a trace and share it again, does not make the pool grow."""
    start = Refresh.objects.filter(status=Refresh.Status.DONE).aggregate(last=Max("started_at"))["last"]
    return (Withdrawal.objects.filter(created_at__gte=start) if start else Withdrawal.objects).count()


def _growth_reason(now: datetime) -> str | None:
    changes = PoolChange.objects.aggregate(
        traces=Sum("traces"), first=Min("created_at"), last=Max("created_at")
    )
    if not changes["traces"] or Snapshot.objects.filter(pinned=True).exists():
        return None
    known = Snapshot.objects.order_by("-version").values_list("trace_count", flat=True).first() or 0
    enough = changes["traces"] - _recent_withdrawals() >= max(ENOUGH_TRACES, ENOUGH_GROWTH * known)
    quiet = now - changes["last"] >= timedelta(seconds=settings.REFRESH_QUIET_SECONDS)
    waited = now - changes["first"]
    if waited >= SCHEDULE or (enough and (quiet or waited >= LONGEST_WAIT)):
        return f"{changes['traces']:,} traces were added or enriched"
    return None
