from typing import Any

from django import template
from django.conf import settings

from tracehub.core.bodies import MAX_BODY_BYTES
from tracehub.formats.folders import browser_rules

register = template.Library()


@register.inclusion_tag("frontend/parts/drop_zone.html", takes_context=True)
def drop_zone(context: template.Context, action: str, most_bytes: int = MAX_BODY_BYTES) -> dict[str, Any]:
    """It knows the hub's limits and rules for folders, so that the browser can refuse before it sends."""
    limits = {"most_bytes": most_bytes, "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
    return {"action": action, "error": context.get("error"), "rules": browser_rules(), **limits}
