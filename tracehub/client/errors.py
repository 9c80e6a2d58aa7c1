class ClientError(Exception):
    """A failure whose message is ready for the user."""


class NotLoggedIn(ClientError):
    """No hub's address is known."""


class HubRefused(ClientError):
    """The hub understood the request, and trying again would change nothing."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class HubUnavailable(ClientError):
    """The hub is down, busy or out of reach."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


def explain(error: ClientError | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
