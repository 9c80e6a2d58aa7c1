"""Snapshots, labels, metadata keys, failed work and the audit log."""

import uuid
from datetime import datetime

from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec import Struct
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from tracehub.accounts.models import AuditEntry
from tracehub.core.openapi import struct_schema
from tracehub.core.rest import StrictSerializer
from tracehub.curation import failures, metadata, publishing
from tracehub.curation.api.base import StaffViewSet, given
from tracehub.estimates.models import Snapshot
from tracehub.estimates.snapshots_api import ClusterSerializer, ClusterViewSet, SnapshotSerializer
from tracehub.traces.models import MetadataKey
from tracehub.workflow.limits import MAX_METADATA_KEY_LENGTH

_LISTED_FAILURES = 200


class PublishingViewSet(StaffViewSet):
    """For staff: makes a snapshot give the answers. Publishing an earlier one rolls back."""

    queryset = Snapshot.objects.all()
    serializer_class = SnapshotSerializer

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def publish(self, request: Request, pk: str) -> Response:
        publishing.publish(actor=self.actor, snapshot=self.get_object())
        return Response(SnapshotSerializer(self.get_object()).data)


class LabelSerializer(StrictSerializer):
    text = serializers.CharField(max_length=100, allow_blank=True, help_text="Empty removes the label.")


class LabellingViewSet(StaffViewSet):
    """For staff: labels one of the published snapshot's clusters."""

    queryset = ClusterViewSet.queryset
    serializer_class = ClusterSerializer
    lookup_field = "number"
    lookup_url_kwarg = "id"

    @extend_schema(request=LabelSerializer)
    @action(detail=True, methods=["post"], url_path="label", url_name="label")
    def set_label(self, request: Request, id: str) -> Response:
        publishing.label(actor=self.actor, cluster=self.get_object(), **given(LabelSerializer, request))
        return Response(ClusterSerializer(self.get_object()).data)


class MetadataKeySerializer(serializers.ModelSerializer):
    class Meta:
        model = MetadataKey
        fields = ["id", "name", "kind", "description", "synonym_of"]


class DescriptionSerializer(StrictSerializer):
    name = serializers.CharField(max_length=MAX_METADATA_KEY_LENGTH)
    kind = serializers.ChoiceField(MetadataKey.Kind.choices)
    description = serializers.CharField(max_length=200, allow_blank=True, default="")


class MergeSerializer(StrictSerializer):
    name = serializers.CharField(max_length=MAX_METADATA_KEY_LENGTH, help_text="The synonym.")
    into = serializers.CharField(max_length=MAX_METADATA_KEY_LENGTH)


class KeyUse(Struct):
    name: str
    traces: int


class MetadataKeyViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, StaffViewSet):
    """For staff: describe, merge and forget metadata keys. Describing a key again changes it."""

    queryset = MetadataKey.objects.all()
    serializer_class = MetadataKeySerializer

    @extend_schema(request=DescriptionSerializer, responses={200: MetadataKeySerializer})
    def create(self, request: Request) -> Response:
        key = metadata.describe_key(actor=self.actor, **given(DescriptionSerializer, request))
        return Response(MetadataKeySerializer(key).data)

    @extend_schema(request=MergeSerializer)
    @action(detail=False, methods=["post"])
    def merge(self, request: Request) -> Response:
        key = metadata.merge_key(actor=self.actor, **given(MergeSerializer, request))
        return Response(MetadataKeySerializer(key).data)

    @extend_schema(responses={200: {"type": "array", "items": struct_schema(KeyUse)}})
    @action(detail=False)
    def undescribed(self, request: Request) -> Response:
        return Response([KeyUse(*use) for use in metadata.undescribed_keys()])

    def perform_destroy(self, instance: MetadataKey) -> None:
        metadata.forget_key(actor=self.actor, key=instance)


class FailedWork(Struct):
    id: uuid.UUID
    kind: str
    failed_at: datetime
    attempts: int
    error: str
    cannot_retry: str


class FailureViewSet(StaffViewSet):
    """For staff: the newest of the last week's failed uploads, refreshes and batches."""

    lookup_value_regex = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    pagination_class = None
    filter_backends = []

    @extend_schema(responses={200: {"type": "array", "items": struct_schema(FailedWork)}})
    def list(self, request: Request) -> Response:
        return Response(
            [
                FailedWork(
                    work.pk,
                    kind,
                    work.finished_at,
                    work.attempts,
                    failures.error_for_staff(work),
                    failures.obstacle(work),
                )
                for kind in failures.KINDS
                for work in failures.recent_failures(kind).order_by("-finished_at")[:_LISTED_FAILURES]
            ]
        )

    @extend_schema(
        parameters=[OpenApiParameter("id", uuid.UUID, "path")], request=None, responses={202: None}
    )
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        for model in failures.KINDS.values():
            if work := model.objects.filter(pk=pk).first():
                failures.retry(actor=self.actor, work=work)
                return Response(status=202)
        raise Http404


class AuditEntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = ["id", "created_at", "actor", "action", "target", "reason"]


class AuditViewSet(mixins.ListModelMixin, StaffViewSet):
    """For staff: everything that staff did, newest first."""

    queryset = AuditEntry.objects.all()
    serializer_class = AuditEntrySerializer
    filterset_fields = ["actor", "action"]
