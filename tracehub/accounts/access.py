"""Who is calling the API, and whether they may."""

from typing import Any, cast

from drf_spectacular.authentication import TokenScheme
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from tracehub.accounts.models import Member, Scope, Token, User
from tracehub.accounts.services import token_digest
from tracehub.core.rates import seconds_to_wait


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        try:
            token = Token.objects.select_related("member__user", "member__workspace").get(
                digest=token_digest(key)
            )
        except Token.DoesNotExist:
            raise AuthenticationFailed("The token is unknown, or was revoked.") from None
        if token.has_expired:
            raise AuthenticationFailed("The token has expired.")
        return token.member.user, token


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
        self.seconds = seconds_to_wait(view.rate, request.user.pk) if request.method == "POST" else 0
        return not self.seconds

    def wait(self) -> int:
        return self.seconds


def caller(request: Request) -> Member:
    return cast(Token, request.auth).member
