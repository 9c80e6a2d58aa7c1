from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.http import HttpRequest

from tracehub.accounts.models import Member, Token, User, Workspace


@admin.register(User)
class AccountAdmin(UserAdmin):
    list_display = ["username", "email", "standing", "is_staff", "date_joined"]
    list_filter = ["standing", "is_staff"]
    fieldsets = [*(UserAdmin.fieldsets or ()), ("Hub", {"fields": ["standing"]})]


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin):
    list_display = ["name", "prefix", "member", "scopes", "expires_at"]
    list_select_related = ["member__user", "member__workspace"]
    readonly_fields = ["member", "scopes"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


admin.site.register(Workspace, list_display=["name", "created_at"], search_fields=["name"])
admin.site.register(
    Member, list_display=["user", "workspace", "role"], autocomplete_fields=["user", "workspace"]
)
