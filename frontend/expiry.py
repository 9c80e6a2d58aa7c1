"""A form that is sent after its sign-in has expired."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import resolve_url
from django.utils.http import url_has_allowed_host_and_scheme

Handler = Callable[[HttpRequest], HttpResponseBase]


def return_to_the_form(get_response: Handler) -> Handler:
    """Middleware: signing in leads back to the form's page, as the address that it posts to may show none."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if request.method == "POST" and response.status_code == 302:
            sent_to = urlsplit(response["Location"])
            if sent_to.path == resolve_url(settings.LOGIN_URL) and sent_to.query.startswith("next="):
                messages.warning(
                    request, "Your sign-in had expired, so nothing was changed. Sign in and try again."
                )
                response["Location"] = redirect_to_login(_page_before(request))["Location"]
        return response

    return handle


def _page_before(request: HttpRequest) -> str:
    referer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referer, request.get_host()):
        return resolve_url(settings.LOGIN_REDIRECT_URL)
    return urlsplit(referer)._replace(scheme="", netloc="").geturl()
