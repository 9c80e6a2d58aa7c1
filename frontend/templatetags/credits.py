from typing import Any

from django import template

from tracehub.traces.credits import pool_credits

register = template.Library()


@register.inclusion_tag("frontend/parts/credits.html")
def published_runs() -> dict[str, Any]:
    return {"credits": pool_credits()}
