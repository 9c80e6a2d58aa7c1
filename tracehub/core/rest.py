"""The conventions of the REST API: JSON in and out, paging, and errors as `{"error": cause, "place": ...}`."""

import logging
from typing import Any

import msgspec
from django.core.exceptions import SuspiciousOperation, ValidationError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, pagination, parsers, renderers, serializers, views
from rest_framework.response import Response

from tracehub.core.bodies import read_body
from tracehub.core.errors import PASSING, NewerFormat, describe
from tracehub.workflow.errors import InvalidWorkflow

logger = logging.getLogger(__name__)

_MAX_FORM_BYTES = 2**20


class JsonRenderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None
    ) -> bytes:
        return b"" if data is None else msgspec.json.encode(data, enc_hook=_plain)


class JsonParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            return msgspec.json.decode(read_body(stream, _MAX_FORM_BYTES))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}") from None


class StrictSerializer(serializers.Serializer):
    """Refuses unknown fields: a misspelt `visibility` must not leave shared what was meant to be private."""

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if unknown := set(self.initial_data) - set(self.fields):
            raise serializers.ValidationError(
                {min(unknown): f"Unknown. There are: {', '.join(self.fields)}."}
            )
        return attrs


class Pagination(pagination.CursorPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000
    ordering = "-pk"

    def paginate_queryset(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().paginate_queryset(*args, **kwargs)
        except (ValueError, ValidationError):
            # DRF hands the cursor's position to the ORM unchecked.
            raise exceptions.NotFound(self.invalid_cursor_message) from None


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InvalidWorkflow):
        return Response({"error": str(error), "place": error.place}, status=400)
    if isinstance(error, SuspiciousOperation):
        return Response({"error": str(error)}, status=400)
    if isinstance(error, NewerFormat):
        return Response({"error": str(error)}, status=409)
    if isinstance(error, PASSING):
        logger.error("A request could not be served: %s", describe(error))
        cause = "The hub cannot reach its database or its disk, or the disk is full. Try again later."
        return Response({"error": cause}, status=503, headers={"Retry-After": "2"})
    response = views.exception_handler(error, context)
    if response is not None:
        response.data = _first_fault(response.data)
    return response


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse(
        {"error": "No such route. Routes end in a slash, and /api/docs/ lists them."}, status=404
    )


def _first_fault(detail: Any, place: str = "") -> dict[str, str]:
    if isinstance(detail, list):
        return _first_fault(next(filter(None, detail)), place)
    if isinstance(detail, dict):
        key, inner = next(iter(detail.items()))
        return _first_fault(
            inner, place if key in ("detail", "non_field_errors") else f"{place}.{key}".lstrip(".")
        )
    return {"error": f"{place}: {detail}", "place": place} if place else {"error": str(detail)}


def _plain(value: object) -> object:
    """msgspec takes neither subclasses of `str`, such as DRF's messages, nor numpy's numbers."""
    return value.item() if hasattr(value, "item") else "".join(str(value))
