"""Routes for the histories of a workspace's own workflows."""

import uuid
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from tracehub import exports
from tracehub.accounts.access import AccountThrottle, caller
from tracehub.core.openapi import struct_schema
from tracehub.core.rest import Pagination
from tracehub.estimates.history.config import todays_config
from tracehub.estimates.history.reading import (
    SORTS,
    find_history,
    histories_of,
    matching,
    read_history,
    summaries,
)
from tracehub.exports.history import History, HistoryConfig, HistorySummary

_LIST_SCHEMA = Pagination().get_paginated_response_schema(
    {"type": "array", "items": struct_schema(HistorySummary)}
)
_LIST_SCHEMA["properties"]["pending"] = {"type": "boolean", "description": "Some runs are yet to be added."}


class HistoryFilterSerializer(serializers.Serializer):
    workflow = serializers.CharField(required=False, max_length=200, help_text="metadata.workflow")
    engine = serializers.CharField(required=False, max_length=40)
    trace = serializers.UUIDField(required=False, help_text="Only the workflow that this trace is a run of.")
    sort = serializers.ChoiceField(list(SORTS), default="last_run")


class HistoryPageSerializer(serializers.Serializer):
    page = serializers.IntegerField(default=1, min_value=1, help_text="Of 50 runs, the newest first.")


class HistoryConfigSerializer(serializers.Serializer):
    engine = serializers.ChoiceField(exports.ENGINES, required=False, help_text="By default the runs' own.")


class HistoriesView(APIView):
    """Your workspace's workflows, each with the totals of its runs."""

    @extend_schema(
        operation_id="workflow_histories_list",
        parameters=[HistoryFilterSerializer, OpenApiParameter("cursor"), OpenApiParameter("page_size", int)],
        responses={200: _LIST_SCHEMA},
    )
    def get(self, request: Request) -> Response:
        chosen, pager = _options(HistoryFilterSerializer, request), Pagination()
        pager.ordering = (SORTS[chosen.pop("sort")], "-pk")  # type: ignore[assignment]
        histories, pending = histories_of(caller(request))
        page = pager.paginate_queryset(matching(histories, **chosen), request)
        response = pager.get_paginated_response(summaries(page, pending=pending))
        response.data["pending"] = pending
        return response


class _Estimating(APIView):
    throttle_classes = [AccountThrottle]
    rate = "estimate"


class HistoryView(_Estimating):
    """One workflow's runs, each against what the runs before it let one expect."""

    @extend_schema(parameters=[HistoryPageSerializer], responses={200: struct_schema(History)})
    def get(self, request: Request, id: uuid.UUID) -> Response:
        page = _options(HistoryPageSerializer, request)["page"]
        history, pending = find_history(caller(request), id)
        return Response(read_history(history, page, pending=pending))


class HistoryConfigView(_Estimating):
    """The config and the runtime of the workflow's next run."""

    @extend_schema(parameters=[HistoryConfigSerializer], responses={200: struct_schema(HistoryConfig)})
    def get(self, request: Request, id: uuid.UUID) -> Response:
        member, engine = caller(request), _options(HistoryConfigSerializer, request).get("engine")
        return Response(todays_config(member, find_history(member, id)[0], engine))


def _options(kind: type[serializers.Serializer], request: Request) -> dict[str, Any]:
    options = kind(data=request.query_params.dict())
    options.is_valid(raise_exception=True)
    return dict(options.validated_data)
