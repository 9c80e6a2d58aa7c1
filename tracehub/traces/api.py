from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from tracehub.accounts.access import caller
from tracehub.accounts.models import Scope
from tracehub.core.openapi import struct_schema
from tracehub.core.rest import StrictSerializer
from tracehub.traces import changes, showing
from tracehub.traces.filters import TraceFilter
from tracehub.traces.models import Trace, Visibility


class TraceChangeSerializer(StrictSerializer):
    metadata = serializers.DictField(
        required=False, help_text="Keys to set; null removes one, and the rest stay."
    )
    visibility = serializers.ChoiceField(Visibility.choices, required=False)
    tags = serializers.ListField(child=serializers.CharField(), required=False)


class TraceViewSet(viewsets.GenericViewSet):
    """Shared traces, and the workspace's own."""

    queryset = Trace.objects.none()
    filterset_class = TraceFilter
    write_scopes = [Scope.CHANGE]

    def get_queryset(self) -> QuerySet[Trace]:
        traces = Trace.objects.visible_to(caller(self.request))
        return traces.without_tasks() if self.action == "list" else traces

    @extend_schema(responses={200: struct_schema(showing.TraceSummary)})
    def list(self, request: Request) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        return self.get_paginated_response([showing.summarize(trace, caller(request)) for trace in page])

    @extend_schema(responses={200: struct_schema(showing.TraceDetail)})
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(showing.detail(self.get_object(), caller(request)))

    @extend_schema(request=TraceChangeSerializer, responses={200: struct_schema(showing.TraceDetail)})
    def partial_update(self, request: Request, pk: str) -> Response:
        row = self._own_row()
        form = TraceChangeSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        wanted: dict[str, Any] = form.validated_data
        with transaction.atomic():
            if "visibility" in wanted:
                changes.set_visibility(row, wanted["visibility"])
            if "metadata" in wanted:
                changes.enrich(row, wanted["metadata"])
            if "tags" in wanted:
                changes.set_tags(row.get(), wanted["tags"])
        return self.retrieve(request, pk)

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        changes.withdraw(self._own_row())
        return Response(status=204)

    def _own_row(self) -> QuerySet[Trace]:
        row = Trace.objects.owned_by(caller(self.request)).filter(pk=self.get_object().pk)
        if not row.exists():
            raise PermissionDenied("Only a trace's own workspace may change it.")
        return row
