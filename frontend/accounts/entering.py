"""Signing in and up, and resetting or changing a password."""

from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth import views as auth_views
from django.contrib.messages.views import SuccessMessageMixin
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.views.generic import FormView

from frontend.accounts.forms import SignUpForm
from tracehub.accounts.services import create_account


class SignIn(auth_views.LoginView):
    template_name = "accounts/sign_in.html"

    def get_default_redirect_url(self) -> str:
        return _first_page(self.request)


class SignUp(auth_views.RedirectURLMixin, FormView):
    template_name = "accounts/sign_up.html"
    form_class = SignUpForm

    def get_default_redirect_url(self) -> str:
        return _first_page(self.request)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context, needs_approval=settings.APPROVE_NEW_MEMBERS)

    def form_valid(self, form: SignUpForm) -> HttpResponse:
        given = form.cleaned_data
        try:
            member = create_account(
                name=given["username"],
                password=given["password1"],
                email=given["email"],
                approved=not settings.APPROVE_NEW_MEMBERS,
            )
        except IntegrityError:
            form.add_error("username", "Someone has just taken this name.")
            return self.form_invalid(form)
        login(self.request, member.user)
        return redirect(self.get_success_url())


class ChangePassword(SuccessMessageMixin, auth_views.PasswordChangeView):
    template_name = "accounts/form.html"
    title = "Change your password"
    success_url = reverse_lazy("account")
    success_message = "Your password is changed, and your other browsers are signed out."


class AskForReset(SuccessMessageMixin, auth_views.PasswordResetView):
    template_name = "accounts/ask_for_reset.html"
    subject_template_name = "accounts/reset_subject.txt"
    email_template_name = "accounts/reset_mail.txt"
    success_url = reverse_lazy("sign-in")
    success_message = "If an account has that address, a link is on its way. It works for a day."

    @property
    def extra_email_context(self) -> dict[str, str]:  # type: ignore[override]
        # Django would take the host from the request, which the caller writes.
        return {"public_url": settings.PUBLIC_URL}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not settings.SENDS_MAIL:
            return render(request, self.template_name)
        return super().dispatch(request, *args, **kwargs)


class Reset(SuccessMessageMixin, auth_views.PasswordResetConfirmView):
    template_name = "accounts/reset.html"
    success_url = reverse_lazy("sign-in")
    success_message = "Your password is set. Sign in with it."


def _first_page(request: HttpRequest) -> str:
    """The account's page tells someone who is not admitted why."""
    return reverse("home" if request.user.is_authenticated and request.user.may_use_hub else "account")
