"""Who is calling the API, and whether they may."""

import json
from contextlib import suppress
from datetime import UTC
from typing import Any, TypeVar, cast

from django.db import DEFAULT_DB_ALIAS, OperationalError
from django.db.models import Model
from drf_spectacular.authentication import TokenScheme
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from tracehub.accounts.models import Member, Scope, Token, User, Workspace
from tracehub.accounts.services import token_digest
from tracehub.core.rates import seconds_to_wait
from tracehub.core.sql import select

# Any other field is read when it is first used.
_TOKEN = """
    SELECT t.id, scopes, expires_at, m.id, role, u.id, username, is_staff, is_active, standing, w.id, sealed_key
    FROM accounts_token AS t
    JOIN accounts_member AS m ON m.id = t.member_id
    JOIN accounts_user AS u ON u.id = m.user_id
    JOIN accounts_workspace AS w ON w.id = m.workspace_id
    WHERE digest = %s
"""

_M = TypeVar("_M", bound=Model)


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        rows = select(_TOKEN, token_digest(key))
        if not rows:
            raise AuthenticationFailed("The token is unknown, or was revoked.")
        token = _token_of(rows[0])
        if token.has_expired:
            raise AuthenticationFailed("The token has expired.")
        return token.member.user, token


def _token_of(row: tuple) -> Token:
    pk, scopes, expiry, member_id, role, user_id, name, staff, active, standing, workspace_id, key = row
    member = _loaded(Member, id=member_id, user_id=user_id, workspace_id=workspace_id, role=role)
    member.user = _loaded(
        User, id=user_id, username=name, is_staff=staff, is_active=active, standing=standing
    )
    member.workspace = _loaded(Workspace, id=workspace_id, sealed_key=key)
    expiry = expiry and expiry.replace(tzinfo=UTC)  # SQLite gives no zone
    token = _loaded(Token, id=pk, member_id=member_id, scopes=json.loads(scopes), expires_at=expiry)
    token.member = member
    return token


def _loaded(model: type[_M], **values: Any) -> _M:
    names = [field.attname for field in model._meta.concrete_fields if field.attname in values]
    return model.from_db(DEFAULT_DB_ALIAS, names, [values[name] for name in names])


class BearerScheme(TokenScheme):
    target_class = f"{__name__}.BearerAuthentication"
    name = "token"
    priority = 1


class HasScope(BasePermission):
    """A view lists, in `read_scopes` and `write_scopes`, the scopes of which a token needs one."""

    def has_permission(self, request: Request, view: Any) -> bool:
        token = request.auth
        if not isinstance(token, Token):
            return False
        user = token.member.user
        if not user.may_use_hub:
            pending = user.standing == User.Standing.PENDING
            raise PermissionDenied(f"This account {'awaits approval' if pending else 'is suspended'}.")
        if request.method in SAFE_METHODS:
            needed = getattr(view, "read_scopes", [Scope.READ])
        else:
            needed = getattr(view, "write_scopes", [Scope.ADMIN])
        if needed == [Scope.ADMIN] and not user.is_staff:
            raise PermissionDenied("Only staff may do this.")
        if not set(needed) & set(token.scopes):
            raise PermissionDenied(f"This token lacks the scope '{needed[0]}'.")
        return True


class AccountThrottle(BaseThrottle):
    """Limits an account's POST requests to the view's `rate`."""

    def allow_request(self, request: Request, view: Any) -> bool:
        self.seconds = 0
        if request.method == "POST":
            # On a full disk nothing can be counted, and estimates should go on.
            with suppress(OperationalError):
                self.seconds = seconds_to_wait(view.rate, request.user.pk)
        return not self.seconds

    def wait(self) -> int:
        return self.seconds


def caller(request: Request) -> Member:
    return cast(Token, request.auth).member
