"""The review queue, shared traces and contributors."""

from collections.abc import Callable
from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from tracehub.accounts.models import User
from tracehub.curation import contributors, moderation
from tracehub.curation.api.base import ReasonSerializer, StaffViewSet, given
from tracehub.curation.models import Flag, shared_findings, shared_traces
from tracehub.curation.searching import SEARCH_HELP, search_traces
from tracehub.traces.models import Trace

MAX_IDS = 10_000
_MAX_PK = 2**63 - 1


class FlagSerializer(serializers.ModelSerializer):
    contributor = serializers.CharField(source="contributor.username")
    reporter = serializers.CharField(source="reporter.username", allow_null=True)
    trace_count = serializers.IntegerField()

    class Meta:
        model = Flag
        fields = ["id", "kind", "status", "summary", "contributor", "reporter", "trace_count", "created_at"]


class FindingSerializer(serializers.Serializer):
    trace_id = serializers.UUIDField()
    detail = serializers.CharField(allow_blank=True)


class FlagViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    """For staff: automatic flags and members' reports. To act on a flag's traces, send its id as `flag`."""

    queryset = Flag.objects.for_staff().select_related("contributor", "reporter")
    serializer_class = FlagSerializer
    filterset_fields = ["status", "kind"]

    @extend_schema(responses=FindingSerializer(many=True), filters=False)
    @action(detail=True)
    def findings(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(shared_findings().filter(flag=self.get_object()))
        return self.get_paginated_response(FindingSerializer(page, many=True).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def dismiss(self, request: Request, pk: str) -> Response:
        moderation.dismiss(actor=self.actor, flag=self.get_object())
        return self.retrieve(request)


class SharedTraceSerializer(serializers.ModelSerializer):
    contributor = serializers.CharField(source="contributor.username")

    class Meta:
        model = Trace
        fields = [
            *("id", "contributor", "engine", "status", "task_count", "runtime_s", "metadata"),
            *("quarantined", "quarantine_reason"),
        ]


class SharedTraceFilter(django_filters.FilterSet):
    contributor = django_filters.CharFilter("contributor__username")
    quarantined = django_filters.BooleanFilter(widget=django_filters.widgets.BooleanWidget)
    search = django_filters.CharFilter(method="filter_text", help_text=SEARCH_HELP)

    def filter_text(self, traces: QuerySet[Trace], _name: str, text: str) -> QuerySet[Trace]:
        return search_traces(traces, text)


class DecisionSerializer(ReasonSerializer):
    ids = serializers.ListField(child=serializers.UUIDField(), max_length=MAX_IDS, required=False)
    flag = serializers.IntegerField(
        min_value=1, max_value=_MAX_PK, required=False, help_text="All of its traces."
    )
    contributor = serializers.CharField(required=False, help_text="All of this account's shared traces.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if len(super().validate(attrs)) != 2:
            raise serializers.ValidationError("Give exactly one of ids, flag and contributor.")
        return attrs


class ChangedSerializer(serializers.Serializer):
    changed = serializers.IntegerField(help_text="How many traces.")


_deciding = extend_schema(request=DecisionSerializer, responses=ChangedSerializer)


class SharedTraceViewSet(mixins.ListModelMixin, StaffViewSet):
    """For staff: shared traces, quarantined ones included. The owners see the reason for each decision."""

    queryset = shared_traces().defer("body", "sealed_names").prefetch_related("contributor")
    serializer_class = SharedTraceSerializer
    filterset_class = SharedTraceFilter

    @_deciding
    @action(detail=False, methods=["post"])
    def quarantine(self, request: Request) -> Response:
        return self._decide(moderation.quarantine)

    @_deciding
    @action(detail=False, methods=["post"])
    def restore(self, request: Request) -> Response:
        return self._decide(moderation.restore)

    @_deciding
    @action(detail=False, methods=["post"], url_path="delete", url_name="delete")
    def delete_traces(self, request: Request) -> Response:
        return self._decide(moderation.delete)

    def _decide(self, service: Callable[..., int]) -> Response:
        wanted = given(DecisionSerializer, self.request)
        return Response(
            {"changed": service(actor=self.actor, traces=_chosen(wanted), reason=wanted["reason"])}
        )


def _chosen(wanted: dict[str, Any]) -> QuerySet[Trace]:
    if "flag" in wanted:
        return moderation.flagged_traces([wanted["flag"]])
    if "ids" in wanted:
        return shared_traces().filter(pk__in=wanted["ids"])
    return shared_traces().filter(contributor__username=wanted["contributor"])


class ContributorSerializer(serializers.ModelSerializer):
    class Meta:
        model = User
        fields = [
            *("id", "username", "email", "standing", "suspension_reason", "is_staff", "date_joined"),
            *("vouched", "is_imported"),
        ]


class ContributorViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, StaffViewSet):
    """For staff: accounts. Approval also lifts a suspension, and returns the account's traces to the pool."""

    queryset = User.objects.all()
    serializer_class = ContributorSerializer
    filterset_fields = ["standing", "username", "vouched"]

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: str) -> Response:
        contributors.approve(actor=self.actor, user=(user := self.get_object()))
        return Response(ContributorSerializer(user).data)

    @extend_schema(request=ReasonSerializer)
    @action(detail=True, methods=["post"])
    def suspend(self, request: Request, pk: str) -> Response:
        contributors.suspend(
            actor=self.actor, user=(user := self.get_object()), **given(ReasonSerializer, request)
        )
        return Response(ContributorSerializer(user).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def vouch(self, request: Request, pk: str) -> Response:
        """The account's shared runs alone may then lower others' requests."""
        return self._set_vouched(True)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def unvouch(self, request: Request, pk: str) -> Response:
        """The account counts as any other again."""
        return self._set_vouched(False)

    def _set_vouched(self, vouched: bool) -> Response:
        contributors.set_vouched(actor=self.actor, user=(user := self.get_object()), vouched=vouched)
        return Response(ContributorSerializer(user).data)
