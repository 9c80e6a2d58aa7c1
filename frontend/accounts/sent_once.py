"""Forms whose answer shows a secret, and so cannot be a redirect. Reloading that answer sends the form again."""

import secrets
from typing import Any

from django import forms
from django.http import HttpRequest

_SESSION_KEY = "sent_forms"
_REMEMBERED = 50


class SentOnceForm(forms.Form):
    sent_once = forms.CharField(
        max_length=32, required=False, initial=lambda: secrets.token_hex(16), widget=forms.HiddenInput
    )

    def first_answers(self, request: HttpRequest) -> dict[str, Any] | None:
        """`None` if this very form has been sent before."""
        answers, sent = dict(self.cleaned_data), request.session.get(_SESSION_KEY, [])
        if nonce := answers.pop("sent_once"):
            if nonce in sent:
                return None
            request.session[_SESSION_KEY] = [*sent, nonce][-_REMEMBERED:]
        return answers
