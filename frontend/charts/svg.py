from html import escape

from django.utils.safestring import SafeString


def tag(name: str, css: str = "", /, *children: str, **attributes: object) -> SafeString:
    """An element. Every attribute is escaped, and so is every child that is not an element itself."""
    spelled = f' class="{escape(css)}"' if css else ""
    for key, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else escape(str(value))
        spelled += f' {key.replace("_", "-")}="{text}"'
    content = "".join([child if isinstance(child, SafeString) else escape(child) for child in children])
    return SafeString(f"<{name}{spelled}>{content}</{name}>")


def tooltip(text: str) -> SafeString:
    return tag("title", "", text)


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


def chart(description: str, height: float, *children: str, css: str = "") -> SafeString:
    return tag(
        "svg", f"chart {css}", *children, width="100%", height=height, role="img", aria_label=description
    )
