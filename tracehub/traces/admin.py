from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from tracehub.core.admin import RecordAdmin
from tracehub.traces.models import PoolChange, TaskName, ToolUse, Trace, Upload, Visibility, Withdrawal


@admin.register(Trace)
class TraceAdmin(RecordAdmin):
    list_display = ["id", "engine", "workflow", "task_count", "runtime_s", "contributor", "quarantined"]
    list_filter = ["quarantined"]
    list_select_related = ["contributor"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return Trace.objects.filter(visibility=Visibility.SHARED).without_tasks()


admin.site.register(
    Upload, RecordAdmin, list_display=["id", "status", "created_at", "accepted", "rejected", "error"]
)
admin.site.register([PoolChange, TaskName, ToolUse, Withdrawal], RecordAdmin)
