from django.db import transaction
from django.urls import path
from rest_framework import serializers
from rest_framework.authentication import TokenAuthentication
from rest_framework.parsers import JSONParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmarks.speed.reference.models import TaskRow
from tracehub.server.urls import urlpatterns as hub_routes


class TaskRowSerializer(serializers.ModelSerializer):
    class Meta:
        model = TaskRow
        fields = ["job", "name", "parents", "instances", "cpu_cores", "memory", "runtime_s"]


class PlainView(APIView):
    authentication_classes = [TokenAuthentication]
    permission_classes = [IsAuthenticated]
    parser_classes = [JSONParser]
    renderer_classes = [JSONRenderer]

    def get(self, request: Request) -> Response:
        return Response({"ok": True})

    def post(self, request: Request) -> Response:
        rows = TaskRowSerializer(data=request.data, many=True)
        rows.is_valid(raise_exception=True)
        with transaction.atomic():
            rows.save()
        return Response(status=201)


urlpatterns = [path("plain/", PlainView.as_view()), *hub_routes]
