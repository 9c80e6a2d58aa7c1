from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from frontend.accounts.forms import InvitationForm, PasswordForm, WorkspaceNameForm
from frontend.members import enter_workspace, user_page
from tracehub.accounts import workspaces as services
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Invitation, Member, User
from tracehub.accounts.services import create_workspace


def _in_workspace(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponseBase]:
    """Acts in the workspace that the address names, which need not be the current one."""

    @user_page
    @wraps(view)
    def page(request: HttpRequest, user: User, workspace: int, **kwargs: Any) -> HttpResponse:
        member = get_object_or_404(user.memberships.select_related("workspace"), workspace__pk=workspace)
        try:
            return view(request, member, **kwargs)
        except Refused as refusal:
            return render(request, "accounts/refused.html", {"cause": refusal}, status=403)

    return page


@user_page
def workspaces(request: HttpRequest, user: User) -> HttpResponse:
    form = WorkspaceNameForm(request.POST or None)
    if form.is_valid():
        founder = create_workspace(owner=user, name=form.cleaned_data["name"])
        enter_workspace(request, founder)
        return redirect("workspace", founder.workspace_id)
    members = user.memberships.select_related("workspace").annotate(size=Count("workspace__members"))
    return render(request, "accounts/workspaces.html", {"form": form, "members": members.order_by("pk")})


@never_cache
@_in_workspace
def workspace(request: HttpRequest, member: Member) -> HttpResponse:
    form, link = InvitationForm(request.POST if request.method == "POST" else None), None
    if form.is_valid():
        if (answers := form.first_answers(request)) is None:
            messages.info(
                request, "That link was made already. If you did not copy it, revoke it and make another."
            )
            return redirect("workspace", member.workspace_id)
        secret = services.invite(owner=member, **answers)
        form, link = InvitationForm(), settings.PUBLIC_URL + reverse("join", args=[secret])
    context = {
        "member": member,
        "members": member.workspace.members.select_related("user").order_by("pk"),
        "invitations": Invitation.objects.open().filter(inviter__workspace=member.workspace).order_by("-pk"),
        "form": form,
        "link": link,
    }
    return render(request, "accounts/workspace.html", context)


@_in_workspace
@require_POST
def choose_names(request: HttpRequest, member: Member) -> HttpResponse:
    services.choose_names(owner=member, share=request.POST.get("share") == "true")
    messages.success(request, "Your choice holds for uploads from now on.")
    return redirect("workspace", member.workspace_id)


@_in_workspace
@require_POST
def revoke_invitation(request: HttpRequest, member: Member, invitation: int) -> HttpResponse:
    services.revoke_invitation(owner=member, invitation_id=invitation)
    messages.success(request, "The invitation is revoked.")
    return redirect("workspace", member.workspace_id)


@_in_workspace
@require_POST
def remove_teammate(request: HttpRequest, member: Member, teammate: int) -> HttpResponse:
    removed = get_object_or_404(member.workspace.members.exclude(pk=member.pk), pk=teammate)
    revoked = services.remove_teammate(owner=member, teammate=removed)
    messages.success(request, f"{removed.user} is removed, and their tokens for this workspace are revoked.")
    if revoked:
        links = f"{revoked} open invitation{pluralize(revoked, ' is,s are')}"
        messages.warning(request, f"{links} revoked too, as {removed.user} may hold a link. Send new ones.")
    return redirect("workspace", member.workspace_id)


@_in_workspace
@require_POST
def leave(request: HttpRequest, member: Member) -> HttpResponse:
    services.leave(member)
    messages.success(request, f"You have left {member.workspace}.")
    return redirect("workspaces")


@_in_workspace
def delete(request: HttpRequest, member: Member) -> HttpResponse:
    services.require_owner(member)
    form = PasswordForm(request.POST or None, user=member.user)
    if form.is_valid():
        services.delete_workspace(member.workspace)
        messages.success(request, f"{member.workspace} and its traces are deleted.")
        return redirect("workspaces")
    return render(request, "accounts/delete_workspace.html", {"form": form, "workspace": member.workspace})
