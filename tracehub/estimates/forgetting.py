"""When the models forget what was taken back.

Forgetting trains from scratch and deletes every snapshot that held the trace, so an account that keeps taking
things back waits longer each time. A withdrawal whose trace is in the pool stands for a changed value.
"""

import uuid
from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from tracehub.core.claims import advance
from tracehub.estimates.models import Refresh
from tracehub.traces.models import Trace, Withdrawal

WITHDRAWALS_GATHER = timedelta(seconds=5)
EDITS_GATHER = timedelta(seconds=30)
# Under a steady stream of changes the hub never falls quiet, so a refresh waits no longer than this.
LONGEST_WAIT = timedelta(minutes=30)
# What an account waits after each of a day's refreshes that forgot something of its own.
PAUSES = tuple(timedelta(minutes=minutes) for minutes in (0, 0, 1, 4, 16, 64, 256, 360))
_COUNTED = timedelta(days=1)

_IS_EDIT = Exists(Trace.objects.filter(pk=OuterRef("trace_id"), pooled=True))


def withdrawn_ids() -> set[uuid.UUID]:
    """The traces that left the pool, which no rollback may bring back."""
    return set(Withdrawal.objects.filter(~_IS_EDIT).values_list("trace_id", flat=True))


def due_withdrawals(now: datetime) -> dict[int, uuid.UUID]:
    """Those that need a refresh now, if a snapshot holds their traces."""
    if not Withdrawal.objects.exists():
        return {}
    rows = Withdrawal.objects.exclude(account__in=_pausing_accounts(now))
    editors = (
        rows.filter(_IS_EDIT).values("account").annotate(first=Min("created_at"), last=Max("created_at"))
    )
    done = editors.filter(Q(last__lt=now - EDITS_GATHER) | Q(first__lt=now - LONGEST_WAIT))
    accounts = [editor["account"] for editor in done]
    edits = Q(account__in=accounts) | (Q(account=None) if None in accounts else Q())
    return _by_id(rows.filter(Q(~_IS_EDIT, created_at__lt=now - WITHDRAWALS_GATHER) | edits))


def take_withdrawals(refresh: Refresh) -> dict[int, uuid.UUID]:
    """Those that this refresh forgets. It counts against their accounts."""
    rows = Withdrawal.objects.exclude(_IS_EDIT, account__in=_pausing_accounts(timezone.now()))
    advance(refresh, forgot_for=list(rows.exclude(account=None).values_list("account", flat=True).distinct()))
    return _by_id(rows)


def _pausing_accounts(now: datetime) -> list[int]:
    ends = defaultdict(list)
    recent = Refresh.objects.filter(status=Refresh.Status.DONE, finished_at__gt=now - _COUNTED)
    for accounts, end in recent.values_list("forgot_for", "finished_at"):
        for account in accounts:
            ends[account].append(end or now)
    return [account for account, its in ends.items() if now < max(its) + PAUSES[: len(its)][-1]]


def _by_id(rows: QuerySet[Withdrawal]) -> dict[int, uuid.UUID]:
    return dict(rows.values_list("pk", "trace_id"))
