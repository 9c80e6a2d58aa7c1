import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from tracehub.accounts.models import Member, Scope, Token, User, Workspace


@transaction.atomic
def create_account(
    *, name: str, password: str | None, email: str = "", approved: bool, staff: bool = False
) -> Member:
    """A user with a workspace of their own."""
    standing = User.Standing.APPROVED if approved else User.Standing.PENDING
    user = User.objects.create_user(
        name, email, password, standing=standing, is_staff=staff, is_superuser=staff
    )
    return create_workspace(owner=user, name=name)


@transaction.atomic
def create_workspace(*, owner: User, name: str) -> Member:
    return Member.objects.create(
        user=owner, workspace=Workspace.objects.create(name=name), role=Member.Role.OWNER
    )


def issue_token(
    *,
    member: Member,
    name: str,
    scopes: Iterable[str] = tuple(Scope.values),
    lifetime: timedelta | None = None,
) -> str:
    """The token's secret, which cannot be had again."""
    secret = f"th_{secrets.token_urlsafe(32)}"
    Token.objects.create(
        member=member,
        name=name,
        digest=token_digest(secret),
        prefix=secret[:8],
        scopes=[scope for scope in scopes if scope != Scope.ADMIN or member.user.is_staff],
        expires_at=timezone.now() + lifetime if lifetime else None,
    )
    return secret


def token_digest(secret: str) -> str:
    # A secret of 256 random bits needs no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()
