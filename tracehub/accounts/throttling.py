"""Limits on the forms that take a password or send mail, by address and by account."""

import contextlib
import ipaddress
import unicodedata
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from tracehub.core.rates import seconds_to_wait

View = Callable[..., HttpResponseBase]


def throttled(view: View, *, rate: str = "sign_in", account_field: str | None = "username") -> View:
    """Counts each POST against its address, and against the account in `account_field`, or else the user's own."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        name = request.POST.get(account_field, "") if account_field else request.user.get_username()
        account = unicodedata.normalize("NFKC", name).strip().upper().casefold()
        if seconds := seconds_to_wait("address", client_address(request)) or seconds_to_wait(rate, account):
            return too_many_tries(request, seconds)
        return view(request, *args, **kwargs)

    return guarded


def too_many_tries(request: HttpRequest, seconds: int, *, cause: str = "") -> HttpResponse:
    response = render(request, "429.html", {"seconds": seconds, "cause": cause}, status=429)
    response["Retry-After"] = seconds
    return response


def client_address(request: HttpRequest) -> str:
    # The proxy adds the last entry. Any before it are the caller's own claim.
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.BEHIND_PROXY else ""
    address = forwarded.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR", "")
    with contextlib.suppress(ValueError):
        if (modern := ipaddress.IPv6Address(address)).ipv4_mapped is None:
            # One subscriber has a whole /64.
            return modern.packed[:8].hex()
    return address
