"""Uploads, refreshes and batches: their state, and a retry for those that failed."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.core.models import Work
from tracehub.curation import failures
from tracehub.curation.admin.base import RecordAdmin, action, actor_of, part
from tracehub.estimates.models import EstimateBatch, Refresh
from tracehub.estimates.refreshes import refresh_for
from tracehub.traces.models import Upload, Visibility


@admin.register(EstimateBatch)
class WorkAdmin(RecordAdmin):
    list_display = ["created_at", "status", "attempts", "cause"]
    list_filter = ["status"]
    ordering = ["-created_at"]
    actions = ["retry"]

    def offered_actions(self, row: Work) -> list[str]:
        return [] if failures.obstacle(row) else ["retry"]

    @admin.display(description="error")
    def cause(self, work: Work) -> str | None:
        advice = failures.obstacle(work) if work.status == Work.Status.FAILED else ""
        return f"{failures.error_for_staff(work)} {advice}".strip() or None

    @action("Retry")
    def retry(self, actor: User, rows: QuerySet) -> str:
        refusals = []
        for work in rows:
            try:
                failures.retry(actor=actor, work=work)
            except Refused as refusal:
                refusals.append(refusal)
        outcome = f"{len(rows) - len(refusals):,} of {len(rows):,} will be tried again."
        if refusals:
            raise Refused(f"{outcome} {refusals[0]}")
        return outcome


@admin.register(Upload)
class UploadAdmin(WorkAdmin):
    """What an upload held, and its problems, are for its workspace alone."""

    list_display = ["created_at", "status", "sender", "attempts", "cause"]
    list_select_related = ["contributor"]

    def sender(self, upload: Upload) -> str:
        is_shared = upload.visibility == Visibility.SHARED and not upload.preview
        return upload.contributor.username if is_shared else "(private)"


@admin.register(Refresh)
class RefreshAdmin(WorkAdmin):
    change_list_template = "admin/curation/with_refresh.html"
    list_display = ["created_at", "status", "reason", "requested_by", "message", "cause"]
    list_select_related = ["requested_by"]
    fields = ["state", "reason", "requested_by", "created_at"]

    def get_urls(self) -> list[Any]:
        start = self.admin_site.admin_view(require_POST(lambda request: self.start(request)))
        return [path("start/", start, name="estimates_refresh_start"), *super().get_urls()]

    def start(self, request: HttpRequest) -> HttpResponse:
        return redirect("admin:estimates_refresh_change", refresh_for(actor_of(request)).pk)

    def state(self, refresh: Refresh) -> str:
        return part("progress.html", refresh=refresh)
