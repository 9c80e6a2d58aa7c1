"""What a workspace is told when staff act on its traces."""

from django.db.models import Count, QuerySet

from tracehub.accounts.models import Member
from tracehub.curation.models import Notice
from tracehub.traces.models import Trace

_LISTED_TRACES = 20


def notices_for(member: Member) -> QuerySet[Notice]:
    return Notice.objects.filter(workspace=member.workspace_id).order_by("-pk")


def unread_count(member: Member) -> int:
    return notices_for(member).filter(is_read=False).count()


def notify_owners(traces: QuerySet[Trace], action: Notice.Action, reason: str) -> list[Notice]:
    """One notice for each workspace. Call it before the traces change."""
    ids = traces.order_by("pk").values_list("pk", flat=True)
    return Notice.objects.bulk_create(
        Notice(
            workspace_id=workspace,
            action=action,
            reason=reason,
            trace_count=count,
            trace_ids=[str(pk) for pk in ids.filter(workspace=workspace)[:_LISTED_TRACES]],
        )
        for workspace, count in traces.order_by().values_list("workspace").annotate(Count("pk"))
    )
