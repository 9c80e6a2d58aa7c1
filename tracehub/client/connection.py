"""Requests to a hub. Every request that the client makes is safe to repeat, so all of them are retried."""

import gzip
import logging
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, TypeVar

import httpx
import msgspec
import tenacity

from tracehub.client.credentials import Login
from tracehub.client.errors import ClientError, HubRefused, HubUnavailable
from tracehub.client.replies import Failure, Health, Work
from tracehub.client.streaming import OnProgress

logger = logging.getLogger(__name__)

_T = TypeVar("_T")
_W = TypeVar("_W", bound=Work)

_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
# A hub that has never answered is more often mistyped or switched off than restarting.
_FIRST_CONTACT_PATIENCE_S = 8
_SILENCE_S = 60  # after which a request is given up, and sent again
_WORKER_CHECK_PAUSE_S = 5
_COMPRESS_FROM_BYTES = 16_384
_backoff = tenacity.wait_random_exponential(multiplier=0.2, min=0.1, max=5)


class Connection:
    def __init__(self, login: Login, patience_s: float, on_progress: OnProgress) -> None:
        self._url = login.url
        self._patience_s = patience_s
        self._on_progress = on_progress
        self._has_answered = False
        self._http = httpx.Client(
            base_url=f"{login.url}/api/v1/",
            headers={"Authorization": f"Bearer {login.token}", "Accept": "application/json"},
            # A proxy that the environment names could not reach a hub on this machine.
            mounts={f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")},
            timeout=httpx.Timeout(
                min(patience_s, _SILENCE_S), connect=min(patience_s, _FIRST_CONTACT_PATIENCE_S)
            ),
        )

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        route: str,
        reply: type[_T],
        *,
        body: bytes | None = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> _T:
        headers = dict(headers or {})
        if body is not None:
            headers["Content-Type"] = "application/json"
            if len(body) >= _COMPRESS_FROM_BYTES:
                headers["Content-Encoding"] = "gzip"
                body = gzip.compress(body, compresslevel=1)
        request = self._http.build_request(method, route, content=body, params=query, headers=headers)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(HubUnavailable),
            wait=_pause,
            stop=self._out_of_patience,
            before_sleep=lambda _: self._on_progress("Waiting for the hub", 0, None),
            reraise=True,
        )
        content = retrying(self._send, request)
        try:
            return msgspec.json.decode(content or b"null", type=reply)
        except msgspec.DecodeError as error:
            raise ClientError(f"{self._url} did not answer as a TraceHub does: {error}") from None

    def wait(self, route: str, reply: type[_W], on_poll: Callable[[_W], None] = lambda _: None) -> _W:
        """The work at `route`, once it is done or has failed. Patience runs only while no worker is alive."""
        started = checked = last_alive = time.monotonic()
        while not (work := self.request("GET", route, reply)).has_ended:
            on_poll(work)
            now = time.monotonic()
            if now - checked >= _WORKER_CHECK_PAUSE_S:
                absent = f"the hub at {self._url} has no live worker for its {reply.queue} queue"
                if not self._lacks_worker(reply.queue):
                    last_alive = now
                elif now - last_alive >= self._patience_s:
                    raise HubUnavailable(f"{absent}; what was sent waits there until one is started")
                elif checked == last_alive:
                    logger.warning("Warning: %s. Waiting up to %.0f s for one.", absent, self._patience_s)
                checked = now
            # Short work is noticed soon, and long work is asked about once a second.
            time.sleep(min(0.05 + (time.monotonic() - started) / 10, 1))
        return work

    def _lacks_worker(self, queue: str) -> bool:
        try:
            health = msgspec.json.decode(self._http.get(f"{self._url}/healthz").content, type=Health)
        except (httpx.RequestError, msgspec.DecodeError):
            return False  # a proxy may keep the route to itself
        return health.workers.get(queue) is False

    def _send(self, request: httpx.Request) -> bytes:
        try:
            response = self._http.send(request)
        except httpx.RequestError as error:
            raise HubUnavailable(f"cannot reach the hub at {self._url}: {error}") from None
        self._has_answered |= not response.is_server_error or "Retry-After" in response.headers
        if response.is_success:
            return response.content
        if response.status_code in _PASSING_STATUSES:
            message = f"the hub at {self._url} is not available: {_cause(response)}"
            raise HubUnavailable(message, _retry_after_s(response))
        raise HubRefused(self._refusal(response), response.status_code)

    def _refusal(self, response: httpx.Response) -> str:
        url = self._url
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            return (
                f"the hub at {url} does not accept this token: get a new one, and run `tracehub login {url}`"
            )
        if response.has_redirect_location:
            return f"{url} redirects to {response.headers['Location']}: log in at the hub's own address"
        if response.status_code == HTTPStatus.NOT_FOUND:
            return f"the hub at {url} has no {response.url.path}, or none that this token may see"
        return _cause(response)

    def _out_of_patience(self, state: tenacity.RetryCallState) -> bool:
        limit = self._patience_s if self._has_answered else min(self._patience_s, _FIRST_CONTACT_PATIENCE_S)
        return tenacity.stop_before_delay(limit)(state)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(_backoff(state), error.retry_after_s if isinstance(error, HubUnavailable) else 0)


def _retry_after_s(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        return int(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0


def _cause(response: httpx.Response) -> str:
    try:
        return msgspec.json.decode(response.content, type=Failure).error
    except msgspec.DecodeError:
        return (
            f"{response.url.copy_with(query=None)} answered {response.status_code} {response.reason_phrase}"
        )
