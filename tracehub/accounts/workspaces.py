"""Joining and leaving workspaces, and what their owners decide."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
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


def open_invitation(secret: str) -> Invitation | None:
    return Invitation.objects.open().filter(digest=token_digest(secret)).first()


def find_invitation(secret: str) -> Invitation:
    if invitation := open_invitation(secret):
        return invitation
    raise Refused("This invitation has been used, was revoked or has expired. Ask for a new one.")


@transaction.atomic
def join(*, user: User, invitation: Invitation) -> Member:
    member, _ = Member.objects.get_or_create(user=user, workspace=invitation.inviter.workspace)
    # Of two people with one link, only the one whose deletion counts gets in. An inviter may try their own.
    if member != invitation.inviter and not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Refused("This invitation has been used.")
    return member


@transaction.atomic
def leave(member: Member) -> None:
    """The member's tokens and invitations end. The traces stay with the workspace."""
    members = Member.objects.select_for_update().filter(workspace=member.workspace_id).order_by("pk")
    if len(members) == 1:
        raise Refused("You are this workspace's only member. Delete it instead.")
    end_membership(member)
    first_membership(member.user)


@transaction.atomic
def remove_teammate(*, owner: Member, teammate: Member) -> int:
    """Also revokes the open invitations, as the teammate may hold any of them. Returns their number."""
    require_owner(owner)
    revoked, _ = Invitation.objects.open().filter(inviter__workspace=owner.workspace_id).delete()
    leave(teammate)
    return revoked


def choose_names(*, owner: Member, share: bool) -> None:
    """Whether the workspace's uploads from now on name their tools and public pipelines, unless one says otherwise."""
    require_owner(owner)
    owner.workspace.share_names = share
    Workspace.objects.filter(pk=owner.workspace_id).update(share_names=share)


def delete_workspace(workspace: Workspace) -> None:
    """Withdraws its traces."""
    before_deletion.send(Workspace, instance=workspace)
    with transaction.atomic():
        users = list(User.objects.filter(memberships__workspace=workspace))
        workspace.delete()
        for user in users:
            first_membership(user)


def sole_workspaces(user: User) -> list[Workspace]:
    """Those that have nobody else."""
    others = Member.objects.filter(workspace=OuterRef("pk")).exclude(user=user)
    return list(Workspace.objects.filter(~Exists(others), members__user=user).order_by("pk"))


def readable_memberships(user: User) -> QuerySet[Member]:
    """Whoever joined a team while awaiting approval sees nothing of it until then."""
    members = user.memberships.select_related("workspace").order_by("pk")
    return members.filter(role=Member.Role.OWNER) if user.standing == User.Standing.PENDING else members


def end_membership(member: Member) -> None:
    """If the owner goes, the longest-standing member takes over."""
    members = Member.objects.filter(workspace=member.workspace_id)
    member.delete()
    if not members.filter(role=Member.Role.OWNER).exists() and (senior := members.order_by("pk").first()):
        members.filter(pk=senior.pk).update(role=Member.Role.OWNER)


def require_owner(member: Member) -> None:
    if not member.is_owner:
        raise Refused("Only the workspace's owner may do this.")
