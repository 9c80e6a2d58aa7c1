from typing import cast

from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from tracehub.accounts.access import caller
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Scope, Token, Workspace
from tracehub.accounts.workspaces import choose_names
from tracehub.core.openapi import struct_schema
from tracehub.core.rest import StrictSerializer


class Identity(Struct):
    name: str
    user: str
    staff: bool
    share_names: bool | None  # None until the owner has chosen
    may_choose_names: bool


class WorkspaceChangeSerializer(StrictSerializer):
    share_names = serializers.BooleanField(
        help_text="Whether every upload shares its tools' and public pipelines' names."
    )


class PseudonymKey(Struct):
    pseudonym_key: str
    pseudonym_key_id: str


class WorkspaceView(APIView):
    """The workspace and the user that the token belongs to."""

    read_scopes = Scope.values
    write_scopes = [Scope.CHANGE]

    @extend_schema(responses={200: struct_schema(Identity)})
    def get(self, request: Request) -> Response:
        member = caller(request)
        user, workspace = member.user, Workspace.objects.get(pk=member.workspace_id)
        may_choose = member.is_owner and Scope.CHANGE in cast(Token, request.auth).scopes
        return Response(
            Identity(workspace.name, user.username, user.is_staff, workspace.share_names, may_choose)
        )

    @extend_schema(request=WorkspaceChangeSerializer, responses={200: struct_schema(Identity)})
    def patch(self, request: Request) -> Response:
        """For the workspace's owner."""
        form = WorkspaceChangeSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        try:
            choose_names(owner=caller(request), share=form.validated_data["share_names"])
        except Refused as refusal:
            raise PermissionDenied(str(refusal)) from None
        return self.get(request)


class KeyView(APIView):
    """The workspace's pseudonym key, in hexadecimal, with which a client anonymizes before it sends."""

    read_scopes = [Scope.READ, Scope.UPLOAD]

    @extend_schema(responses={200: struct_schema(PseudonymKey)})
    def get(self, request: Request) -> Response:
        workspace = caller(request).workspace
        key = PseudonymKey(workspace.pseudonym_key.hex(), workspace.pseudonymizer.key_id)
        return Response(key, headers={"Cache-Control": "no-store"})
