from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from tracehub.accounts import audit, workspaces
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Invitation, Member, Token, User, Workspace
from tracehub.accounts.services import reset_link
from tracehub.curation import contributors, removals
from tracehub.curation.admin.base import ReasonForm, RecordAdmin, action, actor_of, counted

# Staff are all alike, so groups would grant nothing.
admin.site.unregister(Group)


class UserForm(forms.ModelForm):
    def clean_username(self) -> str:
        name = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=name).exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("A user with that name exists.")
        return name


@admin.register(User)
class UserAdmin(RecordAdmin):
    form = UserForm
    list_display = ["username", "email", "standing", "vouched", "is_staff", "date_joined", "last_login"]
    list_filter = ["standing", "vouched", "is_staff"]
    search_fields = ["username", "email"]
    readonly_fields = [
        "standing",
        "suspension_reason",
        "vouched",
        "is_imported",
        "date_joined",
        "last_login",
        "traces",
    ]
    actions = ["approve", "suspend", "vouch", "stop_vouching", "give_reset_link", "delete"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["username", "email", "is_staff", *(self.readonly_fields if obj else ())]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # So that the last of the staff cannot lock everyone out.
        return [*self.readonly_fields, *["is_staff"] * (obj == request.user)]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and (obj.is_deleted or obj.is_imported))

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_superuser = obj.is_staff
        if not change:
            obj.standing = User.Standing.APPROVED
            obj.set_unusable_password()
            by_mail = ", or let them choose “Forgot your password?”" * bool(settings.SENDS_MAIL and obj.email)
            messages.info(request, f"{obj} has no password yet. Make them a reset link{by_mail}.")
        obj.save()
        workspaces.first_membership(obj)
        changes = ", ".join(
            f"{name}: {form.cleaned_data[name]}" for name in form.changed_data if name != "email"
        )
        mail = "email changed" if "email" in form.changed_data else ""
        what = "; ".join(filter(None, (changes, mail)))
        audit.record(actor_of(request), "change user" if change else "add user", obj, reason=what)

    def offered_actions(self, row: User) -> list[str]:
        approve = ["approve"] * (row.standing != User.Standing.APPROVED)
        return [
            *approve,
            *["suspend"] * (row.standing != User.Standing.SUSPENDED),
            *(["stop_vouching"] if row.vouched else ["vouch"] * (not row.is_deleted)),
            *["give_reset_link"] * (not row.is_deleted and not row.is_imported),
            *["delete"] * (not row.is_deleted),
        ]

    def traces(self, user: User) -> str:
        url = f"{reverse('admin:traces_trace_changelist')}?{urlencode({'q': user.username})}"
        return format_html('<a href="{}">Their shared traces</a>', url)

    @action("Approve")
    def approve(self, actor: User, rows: QuerySet[User]) -> str:
        return counted(
            sum(contributors.approve(actor=actor, user=user) for user in rows), "account", "approved"
        )

    @action(
        "Suspend",
        warning="Their tokens stop working and their shared traces leave the pool, until you approve them again.",
        form=ReasonForm,
    )
    def suspend(self, actor: User, rows: QuerySet[User], reason: str) -> str:
        # Oneself first, so that the refusal comes before any change.
        for user in sorted(rows, key=lambda user: user != actor):
            contributors.suspend(actor=actor, user=user, reason=reason)
        return counted(len(rows), "account", "suspended")

    @action(
        "Vouch for",
        warning="Their shared runs alone may then lower what other workspaces are told to ask for.",
    )
    def vouch(self, actor: User, rows: QuerySet[User]) -> str:
        users = rows.filter(is_active=True)
        changed = sum(contributors.set_vouched(actor=actor, user=user, vouched=True) for user in users)
        return counted(changed, "account", "vouched for")

    @action("Stop vouching for")
    def stop_vouching(self, actor: User, rows: QuerySet[User]) -> str:
        changed = sum(contributors.set_vouched(actor=actor, user=user, vouched=False) for user in rows)
        return f"Staff no longer vouch for {changed:,} account{'s' * (changed != 1)}."

    @action(
        "Delete",
        warning="Each workspace that has nobody else is deleted for good, with its traces. What they uploaded to a "
        "team stays with it. If the hub sends mail, they are mailed the reason.",
        form=ReasonForm,
    )
    def delete(self, actor: User, rows: QuerySet[User], reason: str) -> str:
        if actor in rows:
            raise Refused("Delete your own account from its page, which asks for your password.")
        for user in (users := rows.filter(is_active=True)):
            removals.delete_user(actor=actor, user=user, reason=reason)
        return counted(len(users), "account", "deleted")

    @admin.action(description="Make a password reset link")
    def give_reset_link(self, request: HttpRequest, rows: QuerySet[User]) -> HttpResponse:
        rows = rows.filter(is_active=True, is_imported=False)
        for user in rows:
            audit.record(actor_of(request), "make reset link", user)
        links = [(user, reset_link(user)) for user in rows]
        return self.page(request, "reset_links.html", title="Password reset links", links=links)


@admin.register(Workspace)
class WorkspaceAdmin(RecordAdmin):
    list_display = ["name", "created_at"]
    fields = ["name", "created_at", "share_names", "member_names"]
    search_fields = ["name"]
    actions = ["delete"]

    @admin.display(description="members")
    def member_names(self, workspace: Workspace) -> str:
        return ", ".join(workspace.members.order_by("pk").values_list("user__username", flat=True))

    @action(
        "Delete",
        warning="All their traces, private ones too, are deleted for good. The members' accounts stay.",
        form=ReasonForm,
    )
    def delete(self, actor: User, rows: QuerySet[Workspace], reason: str) -> str:
        for workspace in rows:
            removals.delete_workspace(actor=actor, workspace=workspace, reason=reason)
        return counted(len(rows), "workspace", "deleted")


@admin.register(Member)
class MemberAdmin(RecordAdmin):
    """Staff cannot add a member: joining a workspace would show them its private traces."""

    list_display = ["user", "workspace", "role"]
    list_select_related = ["user", "workspace"]
    search_fields = ["user__username", "workspace__name"]


@admin.register(Token)
class TokenAdmin(RecordAdmin):
    list_display = ["prefix", "member", "scopes", "created_at", "expires_at"]
    list_select_related = ["member__user", "member__workspace"]
    search_fields = ["prefix", "member__user__username"]
    actions = ["revoke"]

    @action("Revoke", warning="Whatever uses these tokens stops working.", form=ReasonForm)
    def revoke(self, actor: User, rows: QuerySet[Token], reason: str) -> str:
        for token in rows:
            removals.revoke_token(actor=actor, token=token, reason=reason)
        return counted(len(rows), "token", "revoked")


@admin.register(Invitation)
class InvitationAdmin(RecordAdmin):
    list_display = ["id", "inviter", "expires_at"]
    list_select_related = ["inviter__user", "inviter__workspace"]
