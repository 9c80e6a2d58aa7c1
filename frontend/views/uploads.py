"""Dropping files, previewing what they hold, and following them into the hub."""

import uuid
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from frontend.forms.files import NO_FILES, dropped_files
from frontend.forms.metadata import ConfirmUploadForm
from frontend.members import member_page
from frontend.previews import preview_of
from frontend.throttling import rate_limited
from tracehub.accounts.models import Member
from tracehub.accounts.workspaces import choose_names
from tracehub.core.queues import live_queues
from tracehub.traces import uploads
from tracehub.traces.models import Trace, Upload, Visibility
from tracehub.traces.serializers import summarize

_RECENT = 8


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
def new_upload(request: HttpRequest, member: Member) -> HttpResponse:
    return _receive(request, member) if request.method == "POST" else _drop_zone(request, member)


@require_http_methods(["GET", "HEAD", "POST"])
@member_page
def upload(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    if not (upload := _sent_by(member).filter(pk=pk).first()):
        return _gone(request)
    context: dict[str, Any] = {"upload": upload, "problems": upload.problems}
    if upload.awaits_confirmation:
        return _preview(request, member, upload, context)
    if request.method == "POST" and request.POST.get("visibility") != upload.visibility:
        messages.warning(request, f"This upload was confirmed already, as {upload.visibility}.")
    if upload.status in Upload.OPEN:
        return render(request, "frontend/upload_progress.html", context | _progress(upload))
    traces = Trace.objects.owned_by(member).without_tasks().filter(pk__in=upload.trace_ids)
    context["traces"] = [summarize(trace, member) for trace in traces.order_by("-recency")]
    context["kept_private"] = upload.visibility == Visibility.SHARED and any(
        trace.visibility == Visibility.PRIVATE for trace in context["traces"]
    )
    return render(request, "frontend/upload_result.html", context)


@require_safe
@member_page
def upload_progress(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    return JsonResponse(_progress(get_object_or_404(_sent_by(member), pk=pk)))


@require_POST
@member_page
def discard_upload(request: HttpRequest, member: Member, pk: uuid.UUID) -> HttpResponse:
    if not _sent_by(member).filter(pk=pk).exists():
        return _gone(request)
    if not _sent_by(member).filter(pk=pk, preview=True).delete()[0]:
        messages.warning(request, "This upload was confirmed already. You can withdraw its traces.")
        return redirect("upload-state", pk)
    messages.success(request, "The upload was discarded. Nothing of it is kept.")
    return redirect("upload")


def _preview(request: HttpRequest, member: Member, upload: Upload, context: dict[str, Any]) -> HttpResponse:
    chosen = member.workspace.share_names
    form = ConfirmUploadForm(
        request.POST if request.method == "POST" else None, initial={"tool_names": chosen}
    )
    if form.is_valid():
        choices = form.cleaned_data
        always = choices.pop("always")
        choices["tool_names"] |= always
        if uploads.confirm_upload(upload, metadata=form.entries, **choices) and always and member.is_owner:
            choose_names(owner=member, share=True)
            messages.success(request, "Every upload of this workspace now shares its names.")
        return redirect("upload-state", upload.pk)
    context |= preview_of(upload, with_names=bool(form["tool_names"].value() or form["always"].value()))
    context |= {"form": form, "offers_always": chosen is None and member.is_owner}
    return render(request, "frontend/upload_preview.html", context)


def _sent_by(member: Member) -> QuerySet[Upload]:
    return Upload.objects.filter(workspace_id=member.workspace_id, contributor_id=member.user_id)


def _gone(request: HttpRequest) -> HttpResponse:
    return render(request, "frontend/upload_gone.html", status=404)


def _drop_zone(request: HttpRequest, member: Member, error: str = "") -> HttpResponse:
    recent = _sent_by(member).defer("sealed_problems").order_by("-created_at")[:_RECENT]
    return render(request, "frontend/upload.html", {"uploads": recent, "error": error})


@rate_limited("upload")
def _receive(request: HttpRequest, member: Member) -> HttpResponse:
    if not (files := dropped_files(request)):
        return _drop_zone(request, member, NO_FILES)
    upload = uploads.accept_upload(member=member, files=files, preview=True, task_names=True)
    return redirect("upload-state", upload.pk)


def _progress(upload: Upload) -> dict[str, Any]:
    stored = upload.accepted + upload.duplicates
    if upload.status == Upload.Status.QUEUED:
        running = Upload.queue in live_queues()
        stage = "Waiting for a worker…" if running else "No worker is running. The upload waits until one is."
    else:
        stage = f"Storing: {stored:,} of {upload.found:,} runs…" if upload.is_read else "Reading the files…"
    share = stored / upload.found if stored else None
    return {"over": upload.status not in Upload.OPEN, "stage": stage, "share": share}
