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

from frontend.accounts.forms import AskForResetForm, ChangePasswordForm, NewPasswordForm, SignUpForm
from frontend.accounts.joining import waiting_invitation
from frontend.counts import pool_by_engine
from tracehub.accounts.services import create_account
from tracehub.workflow.engines import ENGINES


class _Entrance(auth_views.RedirectURLMixin, FormView):
    """Tells a visitor what the hub is, and then leads on to the invitation that brought them, if one did."""

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        pool, waiting = pool_by_engine(), waiting_invitation(self.request)
        return super().get_context_data(
            **context,
            shared=pool.total(),
            # Members can name an engine as they like, and a visitor is shown no member's text.
            engines=[(engine, count) for engine, count in pool.most_common() if engine in ENGINES],
            needs_approval=settings.APPROVE_NEW_MEMBERS,
            inviter=waiting and waiting[1].inviter,
        )

    def get_success_url(self) -> str:
        if waiting := waiting_invitation(self.request):
            return reverse("join", args=[waiting[0]])
        return super().get_success_url()

    def get_default_redirect_url(self) -> str:
        """The account's page tells someone who is not admitted why."""
        user = self.request.user
        return reverse("home" if user.is_authenticated and user.may_use_hub else "account")


class SignIn(_Entrance, auth_views.LoginView):
    template_name = "accounts/sign_in.html"


class SignUp(_Entrance):
    template_name = "accounts/sign_up.html"
    form_class = SignUpForm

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


class _SettingAPassword(SuccessMessageMixin):
    def get_success_message(self, cleaned_data: dict[str, Any]) -> str:
        return (
            f"{self.success_message}{' Your tokens are revoked.' * cleaned_data.get('revoke_tokens', False)}"
        )


class ChangePassword(_SettingAPassword, auth_views.PasswordChangeView):
    form_class = ChangePasswordForm
    template_name = "accounts/form.html"
    title = "Change your password"
    success_url = reverse_lazy("account")
    success_message = "Your password is changed, and your other browsers are signed out."


class AskForReset(SuccessMessageMixin, auth_views.PasswordResetView):
    form_class = AskForResetForm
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


class Reset(_SettingAPassword, auth_views.PasswordResetConfirmView):
    form_class = NewPasswordForm
    template_name = "accounts/reset.html"
    success_url = reverse_lazy("sign-in")
    success_message = "Your password is set. Sign in with it."
