from typing import Any

from rest_framework import serializers, viewsets
from rest_framework.request import Request

from tracehub.accounts.access import caller
from tracehub.accounts.models import Scope, User
from tracehub.core.rest import StrictSerializer
from tracehub.curation.models import MAX_REASON_LENGTH


class StaffViewSet(viewsets.GenericViewSet):
    read_scopes = write_scopes = [Scope.ADMIN]

    @property
    def actor(self) -> User:
        return caller(self.request).user


class ReasonSerializer(StrictSerializer):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)


def given(serializer: type[serializers.Serializer], request: Request) -> dict[str, Any]:
    form = serializer(data=request.data)
    form.is_valid(raise_exception=True)
    return form.validated_data
