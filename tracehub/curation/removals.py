"""Staff's removal of accounts, workspaces and tokens. Each needs a reason, which those concerned are told."""

from django.db import transaction

from tracehub.accounts import audit, closing, workspaces
from tracehub.accounts.models import Token, User, Workspace
from tracehub.curation.flags import checked_reason
from tracehub.curation.models import Notice
from tracehub.curation.notices import mail_farewell, notify_users


def delete_user(*, actor: User, user: User, reason: str) -> None:
    audit.record(actor, "delete user", user, reason=(reason := checked_reason(reason)))
    closing.delete_account(user)
    mail_farewell(user, reason)


def delete_workspace(*, actor: User, workspace: Workspace, reason: str) -> None:
    audit.record(actor, "delete workspace", workspace, reason=(reason := checked_reason(reason)))
    members = User.objects.filter(memberships__workspace=workspace)
    notify_users(members, f"The workspace {workspace}", Notice.Action.DELETED, reason)
    workspaces.delete_workspace(workspace)


@transaction.atomic
def revoke_token(*, actor: User, token: Token, reason: str) -> None:
    reason = checked_reason(reason)
    audit.record(actor, "revoke token", f"{token.prefix}… of {token.member}", reason=reason)
    notify_users([token.member.user], f"The token {token.prefix}…", Notice.Action.REVOKED, reason)
    token.delete()
