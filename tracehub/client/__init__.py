"""The Python client, and the `tracehub` command over it."""

from typing import TYPE_CHECKING, Any

from tracehub.client.errors import ClientError, HubRefused, HubUnavailable

if TYPE_CHECKING:
    from tracehub.client.client import Client
    from tracehub.client.watching import Watcher

__all__ = ["Client", "ClientError", "HubRefused", "HubUnavailable", "Watcher"]


def __getattr__(name: str) -> Any:
    # `tracehub --help` imports this package, and must not wait for the HTTP library and the readers.
    if name == "Client":
        from tracehub.client.client import Client

        return Client
    if name == "Watcher":
        from tracehub.client.watching import Watcher

        return Watcher
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
