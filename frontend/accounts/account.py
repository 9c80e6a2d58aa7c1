"""One's own account. These pages stay open to those who await approval or are suspended."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from frontend.accounts.forms import EmailForm, PasswordForm
from frontend.accounts.joining import waiting_invitation
from frontend.views.downloads import json_lines
from tracehub.accounts import closing
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.accounts.workspaces import readable_memberships, sole_workspaces
from tracehub.curation.notices import all_notices, mark_read
from tracehub.curation.regressions import regressed_runs
from tracehub.traces.models import Trace

_SHOWN_NOTICES = 200


@login_required
def account(request: HttpRequest) -> HttpResponse:
    context = {"members": readable_memberships(_user(request)), "invitation": waiting_invitation(request)}
    return render(request, "accounts/account.html", context)


@login_required
def change_email(request: HttpRequest) -> HttpResponse:
    user = _user(request)
    form = EmailForm(request.POST or None, user=user)
    if form.is_valid():
        user.email = form.cleaned_data["email"]
        user.save(update_fields=["email"])
        messages.success(request, "Your email is changed.")
        return redirect("account")
    return render(request, "accounts/form.html", {"form": form, "title": "Change your email"})


@login_required
def delete(request: HttpRequest) -> HttpResponse:
    user = _user(request)
    form = PasswordForm(request.POST or None, user=user)
    if form.is_valid():
        try:
            closing.delete_account(user)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            logout(request)
            messages.success(request, "Your account is deleted, with the workspaces that had nobody else.")
            return redirect("sign-in")
    sole = sole_workspaces(user)
    context = {
        "form": form,
        "is_last_of_the_staff": closing.is_last_of_the_staff(user),
        "sole": sole,
        "teams": [member.workspace for member in readable_memberships(user) if member.workspace not in sole],
    }
    return render(request, "accounts/delete_account.html", context)


@login_required
def notices(request: HttpRequest) -> HttpResponse:
    shown = all_notices(_user(request)).select_related("workspace")[:_SHOWN_NOTICES]
    mark_read(_user(request), shown)
    runs = regressed_runs(shown)
    listed = [(notice, [runs[pk] for pk in notice.trace_ids if pk in runs]) for notice in shown]
    return render(request, "accounts/notices.html", {"notices": listed})


@login_required
@never_cache
def export(request: HttpRequest, workspace: int) -> StreamingHttpResponse:
    member = get_object_or_404(readable_memberships(_user(request)), workspace__pk=workspace)
    return json_lines(Trace.objects.owned_by(member), member)


def _user(request: HttpRequest) -> User:
    return cast(User, request.user)
