import tempfile
import uuid
from datetime import datetime
from typing import cast

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from msgspec import Struct
from rest_framework import serializers, viewsets
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from tracehub.accounts.access import AccountThrottle, caller
from tracehub.accounts.models import Scope
from tracehub.core.bodies import MAX_BODY_BYTES, FolderParser, ReceivedFile, body_pieces
from tracehub.core.openapi import struct_schema
from tracehub.core.rest import StrictSerializer
from tracehub.formats import native
from tracehub.traces.models import Upload, Visibility
from tracehub.traces.raw_files import NamedFile
from tracehub.traces.uploads import accept_upload
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow

_FILES_SCHEMA = {
    "type": "object",
    "properties": {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}},
    "required": ["files"],
}


class UploadState(Struct):
    id: uuid.UUID
    status: str
    visibility: str
    created_at: datetime
    accepted: int
    duplicates: int
    left_out: int
    rejected: int
    unreadable_files: int
    problems: list[Problem]
    trace_ids: list[str]
    error: str

    @classmethod
    def of(cls, upload: Upload) -> "UploadState":
        return cls(*(getattr(upload, name) for name in cls.__struct_fields__))


class UploadOptionsSerializer(StrictSerializer):
    visibility = serializers.ChoiceField(Visibility.choices, default=Visibility.SHARED)
    tool_names = serializers.BooleanField(
        required=False,
        help_text="Share each task's `tool`, and a public pipeline's name. By default, as the workspace has chosen.",
    )
    task_names = serializers.BooleanField(
        default=False, help_text="Keep real task names, encrypted, for display."
    )
    restore = serializers.BooleanField(default=False, help_text="Store withdrawn runs and names again.")
    new_key = serializers.BooleanField(default=False, help_text="Go on though the pseudonym key has changed.")


class UploadViewSet(viewsets.GenericViewSet):
    """Send native JSON or JSON Lines as the body, or files of any supported format as multipart `files`."""

    queryset = Upload.objects.none()
    parser_classes = [FolderParser]
    read_scopes = [Scope.UPLOAD, Scope.READ]
    write_scopes = [Scope.UPLOAD]
    throttle_classes = [AccountThrottle]
    rate = "upload"

    def get_queryset(self) -> QuerySet[Upload]:
        return Upload.objects.filter(workspace_id=caller(self.request).workspace_id)

    @extend_schema(
        parameters=[
            UploadOptionsSerializer,
            OpenApiParameter(
                "Idempotency-Key", str, "header", description="A repeat returns the same upload."
            ),
        ],
        request={"application/json": struct_schema(Workflow), "multipart/form-data": _FILES_SCHEMA},
        responses={202: struct_schema(UploadState)},
    )
    def create(self, request: Request) -> Response:
        multipart = (request.content_type or "").startswith("multipart/form-data")
        fields = request.POST.dict() if multipart else {}
        options = UploadOptionsSerializer(data=fields | request.query_params.dict())
        options.is_valid(raise_exception=True)
        upload = accept_upload(
            member=caller(request),
            files=_files(request) if multipart else _body(request),
            idempotency_key=request.headers.get("Idempotency-Key", ""),
            **options.validated_data,
        )
        return Response(UploadState.of(upload), status=202)

    @extend_schema(responses={200: struct_schema(UploadState)})
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(UploadState.of(self.get_object()))


class NativeSchemaView(APIView):
    """The JSON Schema of the native format."""

    authentication_classes = []
    permission_classes = []

    @extend_schema(responses={200: {"type": "object"}})
    def get(self, request: Request) -> Response:
        return Response(native.json_schema())


def _files(request: Request) -> list[NamedFile]:
    if not (files := request.FILES.getlist("files")):
        raise ParseError("The form has no file under the name `files`.")
    return [(file.path, file) for file in cast(list[ReceivedFile], files)]


def _body(request: Request) -> list[NamedFile]:
    body = tempfile.SpooledTemporaryFile(16 * 2**20)  # noqa: SIM115 (it has no name, and goes with the request)
    for piece in body_pieces(request._request, MAX_BODY_BYTES):
        body.write(piece)
    if not body.tell():
        raise ParseError("The body is empty.")
    return [("body", body)]
