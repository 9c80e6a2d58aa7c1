"""The tables that staff only look at. Rows that stem from a private trace are left out."""

from django.contrib import admin
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest

from tracehub.accounts.models import AuditEntry
from tracehub.core.models import FileChunk, Heartbeat, RateWindow, RevisionToken
from tracehub.curation.admin.base import RecordAdmin
from tracehub.curation.models import Finding, Inspection, Notice, NoticeReading, shared_traces
from tracehub.estimates.models import ClusterLabel, ClusterPlan
from tracehub.traces.models import PoolChange, PublishedRun, TaskName, ToolUse, Trace, Visibility, Withdrawal


class LedgerAdmin(RecordAdmin):
    visible: Q | Exists = Q()
    bulky: list[str] = []

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).filter(self.visible).defer(*self.bulky)


_of_shared_trace = Exists(shared_traces().filter(pk=OuterRef("trace")))

admin.site.register(
    AuditEntry,
    LedgerAdmin,
    list_display=["created_at", "actor", "action", "target", "reason"],
    search_fields=["actor", "action", "target", "reason"],
)
admin.site.register(
    Notice,
    LedgerAdmin,
    list_display=["__str__", "reason", "created_at"],
    visible=~Q(action=Notice.Action.REGRESSED),
)
admin.site.register(
    NoticeReading,
    LedgerAdmin,
    list_display=["id", "notice_id"],
    visible=~Q(notice__action=Notice.Action.REGRESSED),
)
admin.site.register(
    Finding,
    LedgerAdmin,
    list_display=["trace_id", "flag", "detail"],
    list_select_related=["flag"],
    visible=_of_shared_trace,
)
admin.site.register(
    Inspection, LedgerAdmin, list_display=["id", "created_at"], bulky=["trace_ids", "screened"]
)
admin.site.register(
    ToolUse, LedgerAdmin, list_display=["tool", "trace_id"], bulky=["task"], visible=_of_shared_trace
)
admin.site.register(
    TaskName,
    LedgerAdmin,
    list_display=["name_set", "set_size"],
    visible=Exists(shared_traces().filter(name_set=OuterRef("name_set"))),
)
admin.site.register(
    Withdrawal,
    LedgerAdmin,
    list_display=["trace_id", "created_at"],
    visible=~Exists(Trace.objects.filter(pk=OuterRef("trace_id"), visibility=Visibility.PRIVATE)),
)
admin.site.register(PoolChange, LedgerAdmin, list_display=["created_at", "traces"])
admin.site.register(PublishedRun, LedgerAdmin, list_display=["lab", "trace_id", "sources"])
admin.site.register(ClusterLabel, LedgerAdmin, list_display=["text"])
admin.site.register(ClusterPlan, LedgerAdmin, list_display=["fingerprint", "cluster_id"])
admin.site.register(Heartbeat, LedgerAdmin, list_display=["queue", "seen_at"])
admin.site.register(RateWindow, LedgerAdmin, list_display=["key", "granted"])
admin.site.register(RevisionToken, LedgerAdmin, list_display=["writer"])
admin.site.register(FileChunk, LedgerAdmin, list_display=["name", "position", "created_at"], bulky=["data"])
