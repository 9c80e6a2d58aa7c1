"""Staff's decisions on shared traces. Each tells the owners, and returns how many traces it changed.

Traces change a portion at a time, so that other writers go on. An interrupted decision can be repeated.
"""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from tracehub.accounts import audit
from tracehub.accounts.models import User
from tracehub.curation.flags import checked_reason, mark_restored_flags
from tracehub.curation.models import Finding, Flag, Notice, shared_traces
from tracehub.curation.notices import notify_owners
from tracehub.traces import changes
from tracehub.traces.models import Trace, Visibility

_LISTED_TRACES = 20


def quarantine(*, actor: User, traces: QuerySet[Trace], reason: str) -> int:
    reason = checked_reason(reason)
    traces = traces.filter(visibility=Visibility.SHARED).exclude(quarantine_reason=reason)
    _announce(actor, "quarantine", traces, Notice.Action.QUARANTINED, reason)
    count = changes.quarantine(traces, reason=reason)
    findings = Finding.objects.filter(flag=OuterRef("pk"))
    Flag.objects.filter(
        Exists(findings.filter(trace__quarantine_reason=reason)),
        ~Exists(findings.filter(trace__pooled=True)),
    ).update(status=Flag.Status.QUARANTINED)
    return count


def restore(*, actor: User, traces: QuerySet[Trace], reason: str) -> int:
    """A suspended account's traces stay out."""
    traces = traces.filter(visibility=Visibility.SHARED, quarantined=True).exclude(
        contributor__standing=User.Standing.SUSPENDED
    )
    _announce(actor, "restore", traces, Notice.Action.RESTORED, checked_reason(reason))
    count = changes.restore(traces)
    mark_restored_flags()
    return count


def delete(*, actor: User, traces: QuerySet[Trace], reason: str) -> int:
    traces = traces.filter(visibility=Visibility.SHARED)
    _announce(actor, "delete", traces, Notice.Action.DELETED, checked_reason(reason))
    count = changes.withdraw(traces)
    mark_restored_flags()
    return count


@transaction.atomic
def dismiss(*, actor: User, flag: Flag) -> None:
    if Flag.objects.filter(pk=flag.pk, status=Flag.Status.OPEN).update(status=Flag.Status.DISMISSED):
        audit.record(actor, "dismiss", flag)


def flagged_traces(flag_ids: list[int]) -> QuerySet[Trace]:
    return shared_traces().filter(pk__in=Finding.objects.filter(flag__in=flag_ids).values("trace"))


def _announce(actor: User, action: str, traces: QuerySet[Trace], outcome: Notice.Action, reason: str) -> None:
    notices = notify_owners(traces, outcome, reason)
    if count := sum(notice.trace_count for notice in notices):
        ids = [pk for notice in notices for pk in notice.trace_ids][:_LISTED_TRACES]
        more = f" and {count - len(ids):,} more" if count > len(ids) else ""
        audit.record(actor, action, f"Trace{'s' * (count > 1)} {', '.join(ids)}{more}", reason=reason)
