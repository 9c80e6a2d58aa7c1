from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.forms import UserCreationForm
from django.core.mail import get_connection
from django.template.defaultfilters import pluralize

from frontend.accounts.sent_once import SentOnceForm
from tracehub.accounts.models import Scope, User
from tracehub.accounts.services import tokens_of


class SignUpForm(UserCreationForm):
    class Meta(UserCreationForm.Meta):
        model = User
        fields = ("username", "email")
        labels = {"email": "Email (optional)"}
        help_texts = {
            "username": "Letters, digits and @.+-_ only. Staff and your teammates see it; other members do not.",
            "email": "For a password reset, and for staff to reach you.",
        }


class AskForResetForm(auth_forms.PasswordResetForm):
    def get_users(self, email: str) -> list[User]:
        # Django would leave out a user whom staff added, who has no password yet.
        return list(User.objects.filter(email__iexact=email, is_active=True))

    def clean(self) -> None:
        # Tried for every address, so that a failure does not tell which have an account.
        try:
            with get_connection():
                pass
        except OSError:
            cause = "The hub cannot reach its mail server. Try again later, or ask its staff for a link."
            raise forms.ValidationError(cause) from None


class NewPasswordForm(auth_forms.SetPasswordForm):
    """Whoever knew the old password may have made a token, which would outlast it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if count := tokens_of(self.user).count():
            self.fields["revoke_tokens"] = forms.BooleanField(
                label=f"Revoke my {count} API token{pluralize(count)} too",
                help_text="Do so if someone else may have used your account. Whatever uses a token stops working.",
                required=False,
            )

    def save(self, commit: bool = True) -> User:
        if self.cleaned_data.get("revoke_tokens"):
            tokens_of(self.user).delete()
        return super().save(commit)


class ChangePasswordForm(NewPasswordForm, auth_forms.PasswordChangeForm):
    pass


class NewTokenForm(SentOnceForm):
    name = forms.CharField(max_length=100, help_text="Where it will be used, such as the cluster's name.")
    scopes = forms.MultipleChoiceField(
        label="It may", initial=[Scope.READ, Scope.UPLOAD], widget=forms.CheckboxSelectMultiple
    )
    lifetime = forms.TypedChoiceField(
        label="It expires",
        choices=[("7", "in a week"), ("90", "in 90 days"), ("365", "in a year"), ("0", "never")],
        coerce=lambda days: timedelta(days=int(days)),
        initial="90",
    )

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [choice for choice in Scope.choices if choice[0] != Scope.ADMIN or user.is_staff]
        self.fields["scopes"].choices = choices  # type: ignore[attr-defined]


class WorkspaceNameForm(forms.Form):
    name = forms.CharField(max_length=150, help_text="Only its members and staff see it.")


class InvitationForm(SentOnceForm):
    note = forms.CharField(label="For whom (optional)", max_length=100, required=False)


class PasswordForm(forms.Form):
    """Asks for the password again, so that a browser left open is not enough."""

    password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user = user

    def clean_password(self) -> None:
        if not self.user.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("That is not your password.")


class EmailForm(PasswordForm):
    email = forms.EmailField(label="New email", max_length=254, required=False, help_text="Empty removes it.")

    field_order = ["email"]
