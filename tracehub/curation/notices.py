"""What members are told when staff act on what is theirs, and who has read a notice."""

from collections.abc import Iterable

from django.conf import settings
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from tracehub.accounts.models import Member, User
from tracehub.accounts.workspaces import readable_memberships
from tracehub.curation.models import Notice, NoticeReading
from tracehub.traces.models import Trace

LISTED_TRACES = 20


def notices_for(member: Member) -> QuerySet[Notice]:
    return Notice.objects.filter(Q(workspace=member.workspace_id) | Q(recipient=member.user_id)).order_by(
        "-pk"
    )


def all_notices(user: User) -> QuerySet[Notice]:
    """Of all the user's workspaces, first those that this user has not seen. `is_read` tells them apart."""
    theirs = Q(workspace__in=readable_memberships(user).values("workspace")) | Q(recipient=user)
    seen = NoticeReading.objects.filter(notice=OuterRef("pk"), user=user)
    return Notice.objects.filter(theirs).annotate(is_read=Exists(seen)).order_by("is_read", "-pk")


def unread_count(user: User) -> int:
    return all_notices(user).filter(Q(is_read=False)).count()


def mark_read(user: User, notices: Iterable[Notice]) -> None:
    readings = [NoticeReading(notice=notice, user=user) for notice in notices if not vars(notice)["is_read"]]
    NoticeReading.objects.bulk_create(readings, ignore_conflicts=True)


def notify_users(users: Iterable[User], subject: str, action: Notice.Action, reason: str) -> None:
    """About something other than traces. It outlives any workspace."""
    Notice.objects.bulk_create(
        Notice(recipient=user, subject=subject, action=action, reason=reason, trace_count=0, trace_ids=[])
        for user in users
    )


def mail_farewell(user: User, reason: str) -> None:
    """A deleted account can read no notice."""
    if settings.SENDS_MAIL and user.email:
        text = f"The staff of {settings.PUBLIC_URL} deleted your account, {user}. Their reason:\n\n{reason}\n"
        user.email_user("Your TraceHub account is deleted", text, fail_silently=True)


def notify_owners(traces: QuerySet[Trace], action: Notice.Action, reason: str) -> list[Notice]:
    """One notice for each workspace. Call it before the traces change."""
    ids = traces.order_by("pk").values_list("pk", flat=True)
    return Notice.objects.bulk_create(
        Notice(
            workspace_id=workspace,
            action=action,
            reason=reason,
            trace_count=count,
            trace_ids=[str(pk) for pk in ids.filter(workspace=workspace)[:LISTED_TRACES]],
        )
        for workspace, count in traces.order_by().values_list("workspace").annotate(Count("pk"))
    )
