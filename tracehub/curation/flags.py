"""Putting traces into the review queue. A flag alone excludes nothing."""

from django.db import transaction
from django.db.models import Exists, OuterRef

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member
from tracehub.curation.models import MAX_REASON_LENGTH, Doubt, Finding, Flag, shared_findings
from tracehub.traces.models import Trace

MAX_OPEN_REPORTS = 100


@transaction.atomic
def report_trace(*, member: Member, trace: Trace, reason: str) -> None:
    """Reporting a trace again replaces the reason. Raises `Refused`."""
    if not trace.pooled:
        raise Refused("Only a trace in the shared pool can be reported.")
    reason = checked_reason(reason)
    subject = f"{trace.pk} {member.user_id}"
    others = Flag.objects.for_staff().filter(reporter=member.user, status=Flag.Status.OPEN)
    if others.exclude(subject=subject).count() >= MAX_OPEN_REPORTS:
        raise Refused(
            f"{MAX_OPEN_REPORTS} of your reports await review. Report more once staff have seen them."
        )
    raise_flag(Doubt(Flag.Kind.REPORT, trace.contributor_id, subject, reason, {trace.pk: ""}, member.user))


@transaction.atomic
def raise_flag(doubt: Doubt) -> None:
    """Adds the traces to the open flag for this cause, or to a new one."""
    flag, _ = Flag.objects.update_or_create(
        contributor_id=doubt.contributor_id,
        kind=doubt.kind,
        subject=doubt.subject,
        status=Flag.Status.OPEN,
        defaults={"summary": doubt.summary, "reporter": doubt.reporter},
    )
    findings = [Finding(flag=flag, trace_id=pk, detail=detail) for pk, detail in doubt.details.items()]
    Finding.objects.bulk_create(findings, batch_size=2000, ignore_conflicts=True)


def mark_restored_flags() -> None:
    """Those that no longer have a trace in quarantine."""
    held = shared_findings().filter(flag=OuterRef("pk"), trace__quarantined=True)
    Flag.objects.for_staff().filter(~Exists(held), status=Flag.Status.QUARANTINED).update(
        status=Flag.Status.RESTORED
    )


def checked_reason(reason: str) -> str:
    if not 0 < len(reason := reason.strip()) <= MAX_REASON_LENGTH or "\0" in reason:
        raise Refused(f"Give a reason, of at most {MAX_REASON_LENGTH:,} characters.")
    return reason
