"""Puts msgspec's structs, and the API's errors, into the OpenAPI document."""

from typing import Any

import msgspec
from drf_spectacular.openapi import AutoSchema

_REFERENCE = "#/components/schemas/{name}"
_HTML = {"text/html": {"schema": {"type": "string"}}}
_structs: dict[type, None] = {}


class Error(msgspec.Struct):
    error: str
    place: str = ""


def struct_schema(struct: type) -> dict[str, Any]:
    """For `extend_schema`."""
    _structs[struct] = None
    return {"$ref": _REFERENCE.format(name=struct.__name__)}


class Schema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            content = {"application/json": {"schema": struct_schema(Error)}}
            operation["responses"]["4XX"] = {"description": "Refused, with the cause.", "content": content}
            # The web server refuses it before the API is reached.
            operation["responses"]["414"] = {"description": "The URL is too long.", "content": _HTML}
            operation["responses"]["503"] = {"description": "Try again later.", "content": content}
        return operation


def add_struct_components(result: dict[str, Any], **_context: Any) -> dict[str, Any]:
    _, components = msgspec.json.schema_components(list(_structs), ref_template=_REFERENCE)
    result["components"].setdefault("schemas", {}).update(components)
    return result
