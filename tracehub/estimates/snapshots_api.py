from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from tracehub.accounts.access import caller
from tracehub.accounts.models import Scope
from tracehub.core.rest import Pagination
from tracehub.estimates.models import Cluster, Refresh, Snapshot
from tracehub.estimates.refreshes import refresh_for


class SnapshotSerializer(serializers.ModelSerializer):
    scores = serializers.SerializerMethodField(help_text="On validation runs: model, metric, method.")
    class_centres = serializers.SerializerMethodField(help_text="By engine and memory unit.")

    class Meta:
        model = Snapshot
        fields = [
            *("version", "published", "created_at", "trace_count", "engines", "training_s"),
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

    class Meta:
        model = Cluster
        fields = [
            *("id", "model_version", "label", "engine", "memory_unit", "size", "plan_count"),
            *("p10_runtime_s", "median_runtime_s", "p90_runtime_s", "x", "y"),
        ]


class ClusterPagination(Pagination):
    ordering = "number"


class ClusterViewSet(viewsets.ReadOnlyModelViewSet):
    """The published snapshot's clusters."""

    queryset = Cluster.objects.filter(snapshot__published=True).select_related("label")
    serializer_class = ClusterSerializer
    pagination_class = ClusterPagination
    filterset_fields = ["engine"]
    lookup_field = "number"
    lookup_url_kwarg = "id"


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
