from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from tracehub.accounts.access import caller
from tracehub.accounts.models import Scope
from tracehub.core.openapi import struct_schema


class Identity(Struct):
    name: str
    user: str
    staff: bool


class PseudonymKey(Struct):
    pseudonym_key: str
    pseudonym_key_id: str


class WorkspaceView(APIView):
    """The workspace and the user that the token belongs to."""

    read_scopes = Scope.values

    @extend_schema(responses={200: struct_schema(Identity)})
    def get(self, request: Request) -> Response:
        member = caller(request)
        return Response(Identity(member.workspace.name, member.user.username, member.user.is_staff))


class KeyView(APIView):
    """The workspace's pseudonym key, in hexadecimal, with which a client anonymizes before it sends."""

    read_scopes = [Scope.READ, Scope.UPLOAD]

    @extend_schema(responses={200: struct_schema(PseudonymKey)})
    def get(self, request: Request) -> Response:
        workspace = caller(request).workspace
        key = PseudonymKey(workspace.pseudonym_key.hex(), workspace.pseudonymizer.key_id)
        return Response(key, headers={"Cache-Control": "no-store"})
