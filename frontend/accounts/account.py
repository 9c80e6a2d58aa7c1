"""One's own account. These pages stay open to those who await approval or are suspended."""

from typing import cast

from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from frontend.accounts.forms import EmailForm, PasswordForm
from frontend.views.downloads import json_lines
from tracehub.accounts.models import User
from tracehub.accounts.workspaces import delete_account
from tracehub.curation.models import Notice
from tracehub.traces.models import Trace

_SHOWN_NOTICES = 200


@login_required
def account(request: HttpRequest) -> HttpResponse:
    members = _user(request).memberships.select_related("workspace").order_by("pk")
    return render(request, "accounts/account.html", {"members": members})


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
    form = PasswordForm(request.POST or None, user=_user(request))
    if form.is_valid():
        delete_account(form.user)
        logout(request)
        messages.success(request, "Your account and your traces are deleted.")
        return redirect("sign-in")
    return render(request, "accounts/delete_account.html", {"form": form})


@login_required
def notices(request: HttpRequest) -> HttpResponse:
    own = Notice.objects.filter(workspace__members__user=_user(request))
    shown = list(own.select_related("workspace").order_by("is_read", "-pk")[:_SHOWN_NOTICES])
    if unread := [notice.pk for notice in shown if not notice.is_read]:
        Notice.objects.filter(pk__in=unread).update(is_read=True)
    return render(request, "accounts/notices.html", {"notices": shown})


@login_required
@never_cache
def export(request: HttpRequest, workspace: int) -> StreamingHttpResponse:
    member = get_object_or_404(_user(request).memberships, workspace__pk=workspace)
    return json_lines(Trace.objects.owned_by(member), member)


def _user(request: HttpRequest) -> User:
    return cast(User, request.user)
