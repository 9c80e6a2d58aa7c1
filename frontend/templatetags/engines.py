"""The engines as their readers describe them, so that no page keeps a list."""

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from tracehub.formats.registry import abouts, titles

register = template.Library()
register.simple_tag(abouts, name="readers")
register.simple_tag(titles, name="engine_names")


@register.filter
def with_code(text: str) -> SafeString:
    """Sets what stands between backticks as code."""
    parts = text.split("`")
    pairs = format_html_join("", "{}<code>{}</code>", zip(parts[::2], parts[1::2], strict=False))
    return format_html_join("", "{}", [(pairs,), (parts[-1],)])
