from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from tracehub.core.models import FileChunk, Heartbeat, RateWindow

admin.site.site_header = admin.site.site_title = "TraceHub admin"


class RecordAdmin(admin.ModelAdmin):
    """For rows that only the services may write."""

    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


admin.site.register(Heartbeat, RecordAdmin, list_display=["queue", "seen_at"])
admin.site.register(RateWindow, RecordAdmin, list_display=["key", "granted"])


@admin.register(FileChunk)
class FileChunkAdmin(RecordAdmin):
    list_display = ["name", "position", "created_at"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("data")
