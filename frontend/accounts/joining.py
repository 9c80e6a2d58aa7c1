"""Following an invitation, which may take signing up and waiting for approval."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from frontend.members import enter_workspace
from tracehub.accounts import workspaces
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Invitation, User

# Not in the session: the database keeps no invitation's secret.
_COOKIE = "invitation"


@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    user = request.user
    if not user.is_authenticated:
        return _remembering(redirect_to_login(request.path), secret)
    if user.standing == User.Standing.SUSPENDED:
        return redirect("account")
    try:
        response = _join(request, user, workspaces.find_invitation(secret))
    except Refused as refusal:
        return render(request, "accounts/refused.html", {"cause": refusal}, status=404)
    if user.may_use_hub:
        response.delete_cookie(_COOKIE)
        return response
    return _remembering(response, secret)


def waiting_invitation(request: HttpRequest) -> tuple[str, Invitation] | None:
    """The one that this browser followed before it could be used, with its secret."""
    secret = request.COOKIES.get(_COOKIE, "")
    invitation = secret and workspaces.open_invitation(secret)
    return (secret, invitation) if invitation else None


def _join(request: HttpRequest, user: User, invitation: Invitation) -> HttpResponse:
    workspace = invitation.inviter.workspace
    if request.method != "POST":
        is_member = workspace.members.filter(user=user).exists()
        return render(request, "accounts/join.html", {"inviter": invitation.inviter, "is_member": is_member})
    enter_workspace(request, workspaces.join(user=user, invitation=invitation))
    if not user.may_use_hub:
        messages.success(request, f"You have joined {workspace}, and can work there once you are approved.")
        return redirect("account")
    messages.success(request, f"You are now working in {workspace}.")
    return redirect("workspace", workspace.pk)


def _remembering(response: HttpResponse, secret: str) -> HttpResponse:
    if workspaces.open_invitation(secret):
        response.set_cookie(
            _COOKIE,
            secret,
            max_age=workspaces.INVITATION_LIFETIME,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
    return response
