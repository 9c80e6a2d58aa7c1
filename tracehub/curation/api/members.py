import uuid

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from tracehub.accounts.access import caller
from tracehub.accounts.models import Scope
from tracehub.curation.api.base import ReasonSerializer, given
from tracehub.curation.flags import report_trace
from tracehub.curation.models import Notice
from tracehub.curation.notices import notices_for
from tracehub.traces.metadata_keys import known_keys
from tracehub.traces.models import MetadataKey, Trace


class ReportView(APIView):
    """Asks staff to review a shared trace. Its owner does not learn who asked."""

    write_scopes = [Scope.CHANGE]

    @extend_schema(request=ReasonSerializer, responses={204: None})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        member = caller(request)
        trace = generics.get_object_or_404(Trace.objects.visible_to(member).without_tasks(), pk=id)
        report_trace(member=member, trace=trace, **given(ReasonSerializer, request))
        return Response(status=204)


class NoticeSerializer(serializers.ModelSerializer):
    class Meta:
        model = Notice
        fields = ["created_at", "action", "subject", "reason", "trace_count", "trace_ids"]


class NoticesView(generics.ListAPIView):
    """Runs that were worse than their history, and what staff did to what is yours, and why. Newest first."""

    queryset = Notice.objects.none()
    serializer_class = NoticeSerializer

    def get_queryset(self) -> QuerySet[Notice]:
        return notices_for(caller(self.request))


class KnownKeySerializer(serializers.ModelSerializer):
    class Meta:
        model = MetadataKey
        fields = ["name", "kind", "description"]


class KnownKeysView(APIView):
    """The metadata keys that the hub knows. Any other is allowed too."""

    @extend_schema(responses=KnownKeySerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response(KnownKeySerializer(known_keys(), many=True).data)
