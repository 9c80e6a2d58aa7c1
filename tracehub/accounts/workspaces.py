"""Joining and leaving workspaces."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Invitation, Member, User, Workspace
from tracehub.accounts.services import create_workspace, token_digest

INVITATION_LIFETIME = timedelta(days=7)

# Like `pre_delete`, but before the transaction, so that many traces can go a portion at a time.
before_deletion = Signal()


def first_membership(user: User) -> Member:
    """A user whose last workspace is gone gets a new one."""
    member = user.memberships.select_related("workspace").order_by("pk").first()
    return member or create_workspace(owner=user, name=user.username)


def invite(*, owner: Member, note: str = "") -> str:
    """The invitation's secret, which cannot be had again."""
    require_owner(owner)
    secret = secrets.token_urlsafe(32)
    Invitation.objects.filter(expires_at__lte=timezone.now()).delete()
    Invitation.objects.create(
        inviter=owner, note=note, digest=token_digest(secret), expires_at=timezone.now() + INVITATION_LIFETIME
    )
    return secret


def revoke_invitation(*, owner: Member, invitation_id: int) -> None:
    require_owner(owner)
    Invitation.objects.filter(inviter__workspace=owner.workspace_id, pk=invitation_id).delete()


def find_invitation(secret: str) -> Invitation:
    if invitation := Invitation.objects.open().filter(digest=token_digest(secret)).first():
        return invitation
    raise Refused("This invitation has been used, was revoked or has expired. Ask for a new one.")


@transaction.atomic
def join(*, user: User, invitation: Invitation) -> Member:
    member, is_new = Member.objects.get_or_create(user=user, workspace=invitation.inviter.workspace)
    # Of two people with one link, only the one whose deletion counts gets in.
    if is_new and not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Refused("This invitation has been used.")
    return member


@transaction.atomic
def leave(member: Member) -> None:
    """The member's tokens and invitations end. The traces stay with the workspace."""
    members = Member.objects.select_for_update().filter(workspace=member.workspace_id).order_by("pk")
    if len(members) == 1:
        raise Refused("You are this workspace's only member. Delete it instead.")
    member.delete()
    _keep_an_owner(member.workspace_id)
    first_membership(member.user)


def remove_teammate(*, owner: Member, teammate: Member) -> None:
    require_owner(owner)
    leave(teammate)


def delete_workspace(workspace: Workspace) -> None:
    """Withdraws its traces."""
    before_deletion.send(Workspace, instance=workspace)
    with transaction.atomic():
        users = list(User.objects.filter(memberships__workspace=workspace))
        workspace.delete()
        for user in users:
            first_membership(user)


def delete_account(user: User) -> None:
    """Withdraws the traces that the user was first to upload, and deletes the workspaces that have nobody else."""
    before_deletion.send(User, instance=user)
    with transaction.atomic():
        workspaces = list(Workspace.objects.filter(members__user=user).values_list("pk", flat=True))
        user.delete()
        for workspace_id in workspaces:
            _keep_an_owner(workspace_id)


def _keep_an_owner(workspace_id: int) -> None:
    members = Member.objects.filter(workspace=workspace_id)
    if not members.filter(role=Member.Role.OWNER).exists() and (senior := members.order_by("pk").first()):
        members.filter(pk=senior.pk).update(role=Member.Role.OWNER)


def require_owner(member: Member) -> None:
    if member.role != Member.Role.OWNER:
        raise Refused("Only the workspace's owner may do this.")
