"""The API's filters, as the list of traces offers them."""

from typing import Any

import django_filters
from django import forms
from django.http import QueryDict

from frontend.forms.fields import TimeField
from tracehub.accounts.models import Member
from tracehub.traces.filters import TraceFilter
from tracehub.traces.models import Trace

_LABELS = {
    "search": "Search",
    "mine": "Whose",
    "engine": "Engine",
    "status": "Status",
    "workflow": "Workflow",
    "tag": "Tag",
    "visibility": "Visibility",
    "fingerprint": "Plan",
    "min_tasks": "Fewest tasks",
    "max_tasks": "Most tasks",
    "min_runtime_s": "Shortest runtime",
    "max_runtime_s": "Longest runtime",
    "started_from": "Started from",
    "started_until": "Started until",
}
_ALWAYS_SHOWN = 4


class _TimeFilter(django_filters.Filter):
    field_class = TimeField


class ListFilter(TraceFilter):
    min_runtime_s = _TimeFilter("runtime_s", "gte", example="90s")
    max_runtime_s = _TimeFilter("runtime_s", "lte", example="2h")

    def __init__(self, data: QueryDict, member: Member) -> None:
        super().__init__(data, Trace.objects.visible_to(member), member=member)
        fields: dict[str, Any] = self.form.fields
        for name, label in _LABELS.items():
            fields[name].label, fields[name].help_text = label, ""
        fields["search"].widget = forms.SearchInput({"placeholder": "Title, id, metadata or tag"})
        fields["engine"].widget.attrs |= {"list": "engines", "placeholder": "Any"}
        fields["mine"].widget.choices = [
            ("", "Everyone's"),
            ("true", "This workspace's"),
            ("false", "Others'"),
        ]
        for name in ("status", "visibility"):
            fields[name].widget.choices = [(value, value or "Any") for value, _ in fields[name].choices]
        for name in ("started_from", "started_until"):
            fields[name].widget = forms.DateInput({"type": "date"})

    def main_fields(self) -> list[forms.BoundField]:
        return [self.form[name] for name in list(_LABELS)[:_ALWAYS_SHOWN]]

    def more_fields(self) -> list[forms.BoundField]:
        return [self.form[name] for name in list(_LABELS)[_ALWAYS_SHOWN:]]

    def uses_more(self) -> bool:
        return any(field.data for field in self.more_fields())

    def as_query(self) -> str:
        used = QueryDict(mutable=True)
        used.update({name: self.data[name] for name in self.filters if self.data.get(name)})
        return used.urlencode()
