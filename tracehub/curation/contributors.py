"""Approving, suspending and vouching for accounts."""

from django.db import transaction
from django.db.models import QuerySet

from tracehub.accounts import audit
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.core.revision import advance_revision
from tracehub.curation.flags import checked_reason, mark_restored_flags
from tracehub.curation.models import Notice
from tracehub.curation.notices import notify_owners
from tracehub.traces import changes
from tracehub.traces.models import Trace, Visibility

# It also marks which traces come back with their contributor: those quarantined on their own account do not.
SUSPENDED = "The account that uploaded it is suspended."


def approve(*, actor: User, user: User) -> bool:
    """Lets a new account in, or lifts a suspension. Repeating it finishes one that was interrupted."""
    if changed := _set_standing(user, User.Standing.APPROVED, ""):
        audit.record(actor, "approve", user)
    held = Trace.objects.filter(contributor=user, quarantined=True, quarantine_reason=SUSPENDED)
    notify_owners(
        held.filter(visibility=Visibility.SHARED), Notice.Action.RESTORED, "The suspension is lifted."
    )
    restored = changes.restore(held)
    mark_restored_flags()
    return bool(restored) or changed


def suspend(*, actor: User, user: User, reason: str) -> None:
    """The account's tokens stop working, and its shared traces leave the pool until it is approved again."""
    if user == actor:
        raise Refused("You cannot suspend yourself.")
    reason = checked_reason(reason)
    _set_standing(user, User.Standing.SUSPENDED, reason)
    audit.record(actor, "suspend", user, reason=reason)
    pooled = Trace.objects.filter(contributor=user, pooled=True)
    notify_owners(pooled, Notice.Action.QUARANTINED, f"The account {user} is suspended: {reason}")
    hold_back(pooled)


@transaction.atomic
def set_vouched(*, actor: User | None, user: User, vouched: bool) -> bool:
    """Whether it changed. A vouched-for account's runs may lower a request without other accounts to confirm them."""
    if vouched and user.is_deleted:
        raise Refused("A deleted account cannot be vouched for.")
    user.vouched = vouched
    if changed := User.objects.filter(pk=user.pk).exclude(vouched=vouched).update(vouched=vouched):
        advance_revision()
        audit.record(actor, "vouch" if vouched else "stop vouching", user)
    return bool(changed)


def hold_back(traces: QuerySet[Trace]) -> None:
    changes.quarantine(traces, reason=SUSPENDED)


def _set_standing(user: User, standing: User.Standing, reason: str) -> bool:
    user.standing, user.suspension_reason = standing, reason
    row = User.objects.filter(pk=user.pk).exclude(standing=standing, suspension_reason=reason)
    return bool(row.update(standing=standing, suspension_reason=reason))
