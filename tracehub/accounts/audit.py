"""The record of what staff did. Services write it, so it does not matter which route called them."""

from tracehub.accounts.models import AuditEntry, User


def record(actor: User | None, action: str, target: object = "", *, reason: str = "") -> None:
    """`actor` is `None` for whoever runs a management command."""
    name = actor.username if actor else "(command line)"
    AuditEntry.objects.create(actor=name, action=action, target=str(target), reason=reason)
