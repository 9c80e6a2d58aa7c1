import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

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


def reset_link(user: User) -> str:
    """It works once, and for `PASSWORD_RESET_TIMEOUT` seconds."""
    arguments = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return settings.PUBLIC_URL + reverse("password_reset_confirm", args=arguments)


def tokens_of(user: User) -> QuerySet[Token]:
    """In all of the user's workspaces."""
    return Token.objects.filter(member__user=user)
