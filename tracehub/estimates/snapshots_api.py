from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from tracehub.accounts.access import caller
from tracehub.accounts.models import Scope
from tracehub.core.openapi import struct_schema
from tracehub.core.rest import Pagination
from tracehub.estimates.cluster_runs import cluster_traces, with_live_figures
from tracehub.estimates.models import Cluster, Refresh, Snapshot
from tracehub.estimates.refreshes import refresh_for
from tracehub.traces.serializers import TraceSummary, summarize

_TRACES_SCHEMA = Pagination().get_paginated_response_schema(
    {"type": "array", "items": struct_schema(TraceSummary)}
)
_PAGING = [OpenApiParameter("cursor"), OpenApiParameter("page_size", int)]


class SnapshotSerializer(serializers.ModelSerializer):
    scores = serializers.SerializerMethodField(help_text="On validation runs: model, metric, method.")
    class_centres = serializers.SerializerMethodField(help_text="By engine and memory unit.")

    class Meta:
        model = Snapshot
        fields = [
            *("version", "published", "pinned", "created_at", "trace_count", "engines", "training_s"),
            *("device", "device_warning"),
            *("scores", "class_centres", "reports", "objection", "damage"),
        ]

    def get_scores(self, snapshot: Snapshot) -> dict[str, Any]:
        return {name: report["scores"] for name, report in snapshot.reports.items()}

    def get_class_centres(self, snapshot: Snapshot) -> Any:
        return snapshot.reports["usage"]["facts"].get("class_centres")


class SnapshotViewSet(viewsets.ReadOnlyModelViewSet):
    """The snapshots of the models, newest first."""

    queryset = Snapshot.objects.all()
    serializer_class = SnapshotSerializer


class ClusterSerializer(serializers.ModelSerializer):
    id = serializers.IntegerField(source="number")
    model_version = serializers.IntegerField(source="snapshot_id")
    label = serializers.CharField(source="label.text", allow_null=True)  # type: ignore[assignment]
    workflow = serializers.CharField(allow_null=True, help_text="The name that over half of its runs have.")
    whole_runs = serializers.IntegerField(help_text="Those that the runtimes describe.")

    class Meta:
        model = Cluster
        fields = [
            *("id", "model_version", "label", "workflow", "engine", "memory_unit"),
            *("size", "plan_count", "whole_runs"),
            *("p10_runtime_s", "median_runtime_s", "p90_runtime_s", "x", "y"),
        ]

    def to_representation(self, cluster: Cluster) -> dict[str, Any]:
        if not hasattr(cluster, "whole_runs"):
            with_live_figures([cluster])
        return super().to_representation(cluster)


class ClusterPagination(Pagination):
    ordering = "number"


class ClusterViewSet(viewsets.ReadOnlyModelViewSet):
    """The published snapshot's clusters, with the figures of the runs that the pool has of them now."""

    queryset = Cluster.objects.filter(snapshot__published=True).select_related("label")
    serializer_class = ClusterSerializer
    pagination_class = ClusterPagination
    filterset_fields = ["engine"]
    lookup_field = "number"
    lookup_url_kwarg = "id"

    def paginate_queryset(self, queryset: Any) -> Any:
        # In one query for the page, where the serializer would make one for each.
        return with_live_figures(super().paginate_queryset(queryset) or ())

    @extend_schema(responses={200: _TRACES_SCHEMA}, filters=False, parameters=_PAGING)
    @action(detail=True)
    def traces(self, request: Request, id: str) -> Response:
        """Its runs, by day added."""
        paginator = Pagination()
        page = paginator.paginate_queryset(cluster_traces(self.get_object()), request)
        return paginator.get_paginated_response([summarize(trace, caller(request)) for trace in page])


class RefreshSerializer(serializers.ModelSerializer):
    model_version = serializers.IntegerField(source="snapshot_id", allow_null=True)
    published = serializers.SerializerMethodField()

    class Meta:
        model = Refresh
        fields = [
            *("id", "status", "reason", "created_at", "finished_at", "stage", "progress"),
            *("model_version", "published", "message", "error"),
        ]

    def get_published(self, refresh: Refresh) -> bool:
        return bool(refresh.snapshot and refresh.snapshot.published_at)


class RefreshPagination(Pagination):
    ordering = "-created_at"


class RefreshViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet):
    """For staff: train the models again, and follow the progress."""

    queryset = Refresh.objects.select_related("snapshot")
    serializer_class = RefreshSerializer
    pagination_class = RefreshPagination
    read_scopes = [Scope.ADMIN]

    @extend_schema(request=None, responses={202: RefreshSerializer})
    def create(self, request: Request) -> Response:
        return Response(RefreshSerializer(refresh_for(caller(request).user)).data, status=202)
