"""What every list and action in the admin has in common."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.utils.safestring import mark_safe

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.curation.models import MAX_REASON_LENGTH
from tracehub.curation.site import MAX_COUNTED

_LISTED_ROWS = 10


class BoundedPaginator(Paginator):
    """Counting stops at a limit. Filters and search reach the rows beyond it."""

    @cached_property
    def count(self) -> int:
        return cast(QuerySet, self.object_list).order_by().values("pk")[:MAX_COUNTED].count()

    @property
    def stopped_counting(self) -> bool:
        return self.count == MAX_COUNTED


class RecordAdmin(admin.ModelAdmin):
    """Rows change only through actions, and so through the services. Only the fields named are shown."""

    change_form_template = "admin/curation/record.html"
    list_per_page = 50
    ordering = ["-pk"]
    paginator = BoundedPaginator
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    sortable_by = ()

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.fields or self.list_display

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django would filter on any column, which tells what a hidden one holds.
        return any(lookup == getattr(each, "parameter_name", f"{each}__exact") for each in self.list_filter)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def offered_actions(self, row: Any) -> list[Any]:
        """Those that get a button on the row's own page."""
        return list(self.actions or ())

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        if row := context["original"]:
            context["title"], context["subtitle"] = str(row), None
            context["buttons"] = [
                (name, getattr(self, name).short_description) for name in self.offered_actions(row)
            ]
        return super().render_change_form(request, context, *args, **kwargs)

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        title = str(self.opts.verbose_name_plural).capitalize()
        return super().changelist_view(request, {"title": title} | (extra_context or {}))

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # Django hands the selection to the database unchecked.
        try:
            for pk in request.POST.getlist(ACTION_CHECKBOX_NAME):
                self.opts.pk.clean(pk, None)
        except ValidationError:
            messages.error(request, "The selection holds something that is no id. Nothing was changed.")
            return None
        return super().response_action(request, *args, **kwargs)

    def page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        context |= self.admin_site.each_context(request) | {"opts": self.opts}
        return TemplateResponse(request, f"admin/curation/{template}", context)


class ReasonForm(forms.Form):
    reason = forms.CharField(
        max_length=MAX_REASON_LENGTH,
        widget=forms.Textarea({"rows": 3, "autofocus": True}),
        help_text="Those concerned see this.",
    )


def action(name: str, *, warning: str = "", form: type[forms.Form] = forms.Form) -> Callable[[Callable], Any]:
    """Calls `method(self, actor, rows, **answers)` and shows what it returns. With a `warning`, it asks first."""

    def decorate(method: Callable[..., str]) -> Any:
        @admin.action(description=name)
        @wraps(method)
        def run(self: RecordAdmin, request: HttpRequest, rows: QuerySet) -> HttpResponse | None:
            answers = form(request.POST if "confirmed" in request.POST or not warning else None)
            if answers.is_valid():
                try:
                    messages.success(request, method(self, actor_of(request), rows, **answers.cleaned_data))
                except Refused as refusal:
                    messages.error(request, str(refusal))
                return None
            listed = list(rows[:_LISTED_ROWS])
            return self.page(
                request,
                "confirm.html",
                title=name,
                warning=warning,
                form=answers,
                rows=listed,
                more=rows.count() - len(listed),
                selected=request.POST.getlist(ACTION_CHECKBOX_NAME),
            )

        return run

    return decorate


def actor_of(request: HttpRequest) -> User:
    return cast(User, request.user)


def counted(count: int, noun: str, outcome: str) -> str:
    return f"{count:,} {noun}{' was' if count == 1 else 's were'} {outcome}."


def part(template: str, **context: Any) -> str:
    """Markup for a read-only field, in which the admin would turn each newline into a break."""
    return mark_safe(render_to_string(f"admin/curation/{template}", context).replace("\n", " "))
