from django.contrib import admin

from tracehub.core.admin import RecordAdmin
from tracehub.estimates.models import Cluster, ClusterLabel, ClusterPlan, EstimateBatch, Refresh, Snapshot

admin.site.register(Snapshot, RecordAdmin, list_display=["version", "published", "created_at", "trace_count"])
admin.site.register(
    Refresh, RecordAdmin, list_display=["id", "status", "reason", "stage", "message", "error"]
)
admin.site.register(EstimateBatch, RecordAdmin, list_display=["id", "status", "created_at", "error"])
admin.site.register([Cluster, ClusterLabel, ClusterPlan], RecordAdmin)
