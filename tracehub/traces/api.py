from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django_filters.utils import translate_validation
from drf_spectacular.utils import extend_schema
from rest_framework import pagination, serializers, viewsets
from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from tracehub.accounts.access import caller
from tracehub.accounts.models import Scope
from tracehub.core.openapi import struct_schema
from tracehub.core.rest import Pagination, StrictSerializer
from tracehub.traces import changes, listing
from tracehub.traces.filters import TraceFilter
from tracehub.traces.models import Trace, Visibility
from tracehub.traces.serializers import TraceDetail, TraceSummary, detail, summarize
from tracehub.traces.shared_names import take_back_names

_SORT = "-added"


class TraceChangeSerializer(StrictSerializer):
    metadata = serializers.DictField(
        required=False, help_text="Keys to set; null removes one, and the rest stay."
    )
    visibility = serializers.ChoiceField(Visibility.choices, required=False)
    tags = serializers.ListField(child=serializers.CharField(), required=False)
    tool_names = serializers.BooleanField(
        required=False, help_text="false takes back the names of the tools and of the public pipeline."
    )

    def validate_tool_names(self, share: bool) -> bool:
        if share:
            raise serializers.ValidationError("Names come only with an upload: send the run again with them.")
        return share


class TracePagination(Pagination):
    """The API's cursors, on the pages that `listing` finds."""

    def paginate_filtered(self, chosen: TraceFilter, request: Request) -> list[Trace]:
        self.base_url = request.build_absolute_uri()
        sent = self.decode_cursor(request) or pagination.Cursor(0, False, None)
        try:
            cursor = listing.parse_cursor(str(sent.position), _SORT) if sent.position else None
        except ValidationError:
            raise NotFound(self.invalid_cursor_message) from None
        size = self.get_page_size(request)
        self._found = listing.page_of(chosen, _SORT, size=size, cursor=cursor, backwards=sent.reverse)
        return self._found.traces

    def get_next_link(self) -> str | None:
        return self._link(self._found.next, reverse=False)

    def get_previous_link(self) -> str | None:
        return self._link(self._found.previous, reverse=True)

    def _link(self, cursor: listing.Cursor | None, *, reverse: bool) -> str | None:
        if cursor is None:
            return None
        return self.encode_cursor(pagination.Cursor(0, reverse, str(cursor)))  # type: ignore[arg-type]


class TraceViewSet(viewsets.GenericViewSet):
    """Shared traces, and the workspace's own."""

    queryset = Trace.objects.none()
    filterset_class = TraceFilter
    pagination_class = TracePagination
    write_scopes = [Scope.CHANGE]

    def get_queryset(self) -> QuerySet[Trace]:
        return Trace.objects.visible_to(caller(self.request))

    @extend_schema(responses={200: struct_schema(TraceSummary)})
    def list(self, request: Request) -> Response:
        member, paginator = caller(request), TracePagination()
        chosen = TraceFilter(request.query_params, self.get_queryset(), member=member)
        if not chosen.is_valid():
            raise translate_validation(chosen.errors)
        page = paginator.paginate_filtered(chosen, request)
        return paginator.get_paginated_response([summarize(trace, member) for trace in page])

    @extend_schema(responses={200: struct_schema(TraceDetail)})
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(detail(self.get_object(), caller(request)))

    @extend_schema(request=TraceChangeSerializer, responses={200: struct_schema(TraceDetail)})
    def partial_update(self, request: Request, pk: str) -> Response:
        row = self._own_row()
        form = TraceChangeSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        wanted: dict[str, Any] = form.validated_data
        with transaction.atomic():
            if "visibility" in wanted:
                changes.set_visibility(row, wanted["visibility"])
            if "tool_names" in wanted:
                take_back_names(row)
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
