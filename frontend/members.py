"""Who is looking at a page, and in which of their workspaces."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.cache import cache_control

from tracehub.accounts.models import Member
from tracehub.accounts.workspaces import first_membership

_WORKSPACE_KEY = "workspace"


def member_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Calls `view(request, member, ...)` for an approved user. Their account's page tells others why not."""

    @login_required
    @cache_control(private=True, no_cache=True)
    @wraps(view)
    def page(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        member = current_member(request)
        if member is None:
            return redirect("account")
        return view(request, member, *args, **kwargs)

    return page


def memberships(request: HttpRequest) -> list[Member]:
    """Empty unless the user may use the hub. Read once for each request."""
    if "_memberships" not in vars(request):
        user, members = request.user, []
        if user.is_authenticated and user.may_use_hub:
            members = list(user.memberships.select_related("workspace").order_by("pk")) or [
                first_membership(user)
            ]
        vars(request)["_memberships"] = members
    return vars(request)["_memberships"]


def current_member(request: HttpRequest) -> Member | None:
    members = memberships(request)
    chosen = (member for member in members if member.workspace_id == request.session.get(_WORKSPACE_KEY))
    return next(chosen, members[0] if members else None)


def enter_workspace(request: HttpRequest, member: Member) -> None:
    request.session[_WORKSPACE_KEY] = member.workspace_id


def navigation(request: HttpRequest) -> dict[str, Any]:
    """A context processor. Templates call these only if they use them, so the admin pays nothing."""
    return {"memberships": lambda: memberships(request), "current_member": lambda: current_member(request)}
