"""Who is looking at a page, and in which of their workspaces.

All tabs share the session's workspace. So a form names the one that its page showed, and the address of a trace, an
upload or a workflow leads to the one that holds it.
"""

import uuid
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.cache import cache_control

from tracehub.accounts.models import Member
from tracehub.accounts.workspaces import first_membership
from tracehub.estimates.models import WorkflowHistory
from tracehub.traces.models import Trace, Upload

View = Callable[..., HttpResponseBase]

WORKSPACE_FIELD = "in_workspace"
_WORKSPACE_KEY = "workspace"
_GONE = "Nothing was done: this page was for a workspace that you are no longer in."


def user_page(view: View) -> View:
    """Calls `view(request, user, ...)` for an approved user. Their account's page tells others why not."""

    @login_required
    @cache_control(private=True, no_cache=True)
    @wraps(view)
    def page(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not memberships(request):
            return redirect("account")
        return view(request, request.user, *args, **kwargs)

    return page


def member_page(view: View) -> View:
    """Calls `view(request, member, ...)` in the workspace that the request means."""

    @user_page
    @wraps(view)
    def page(request: HttpRequest, _user: object, *args: Any, **kwargs: Any) -> HttpResponseBase:
        named = request.POST.get(WORKSPACE_FIELD) or request.GET.get(WORKSPACE_FIELD)
        shown, current = membership_in(request, named), current_member(request)
        if named and not shown and request.method == "POST":
            return render(request, "accounts/refused.html", {"cause": _GONE}, status=409)
        member = _holder(request, kwargs.get("pk")) or shown or current
        vars(request).update(acting_member=member, was_led_here=member != (shown or current))
        response = view(request, member, *args, **kwargs)
        # The pages that follow stay there. A download, or a script that asks for progress, leads nowhere.
        if member and member != current and response.get("Content-Type", "").startswith("text/html"):
            enter_workspace(request, member)
        return response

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


def membership_in(request: HttpRequest, workspace_id: object) -> Member | None:
    return next((each for each in memberships(request) if str(each.workspace_id) == str(workspace_id)), None)


def acting_member(request: HttpRequest) -> Member | None:
    """Only a `member_page` has one."""
    return vars(request).get("acting_member")


def current_member(request: HttpRequest) -> Member | None:
    chosen = acting_member(request) or membership_in(request, request.session.get(_WORKSPACE_KEY))
    return chosen or next(iter(memberships(request)), None)


def enter_workspace(request: HttpRequest, member: Member) -> None:
    request.session[_WORKSPACE_KEY] = member.workspace_id


def navigation(request: HttpRequest) -> dict[str, Any]:
    """A context processor. Templates call these only if they use them, so the admin pays nothing."""
    return {"memberships": lambda: memberships(request), "current_member": lambda: current_member(request)}


def _holder(request: HttpRequest, pk: uuid.UUID | None) -> Member | None:
    if pk and len(memberships(request)) > 1:
        for model in (Trace, Upload, WorkflowHistory):
            if workspace_id := model.objects.filter(pk=pk).values_list("workspace", flat=True).first():
                return membership_in(request, workspace_id)
    return None
