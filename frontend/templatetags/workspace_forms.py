"""Every form names the workspace that its page shows: see `frontend.members`. The settings load these everywhere."""

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html
from django.utils.safestring import SafeString

from frontend.members import WORKSPACE_FIELD, acting_member

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    """Takes the place of Django's, which every form that changes something must have, so that none is missed."""
    return CsrfTokenNode().render(context) + workspace_field(context)


@register.simple_tag(takes_context=True)
def workspace_field(context: template.Context) -> str:
    """For a form that is sent with GET."""
    request = getattr(context, "request", None)
    field = '<input type="hidden" name="{}" value="{}">'
    member = request and acting_member(request)
    return format_html(field, WORKSPACE_FIELD, member.workspace_id) if member else SafeString()


@register.simple_tag(takes_context=True)
def workspace_query(context: template.RequestContext) -> str:
    """For a link to a download."""
    member = acting_member(context.request)
    return f"{WORKSPACE_FIELD}={member.workspace_id}" if member else ""
