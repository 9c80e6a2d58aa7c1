"""Filters on traces, for the API and the pages. None can tell more about a trace than its viewer may see."""

import json
import re
import uuid
from calendar import timegm
from typing import Any, get_args

import django_filters
from django import forms
from django.core.validators import RegexValidator
from django.db.models import Q, QuerySet

from tracehub.accounts.models import Member
from tracehub.traces.changes import workflow_name
from tracehub.traces.models import DESCRIBED, NAMED, SECONDS_A_DAY, TAGGED, Trace, TraceQuerySet, Visibility
from tracehub.workflow.limits import MAX_METADATA_TEXT_LENGTH
from tracehub.workflow.types import Status

Traces = QuerySet[Trace]

_TITLE_AND_ID = re.compile(
    r"((?P<title>.*\S)\s+)?(?P<id>[0-9a-f]{6}|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12})",
    re.IGNORECASE | re.ASCII,
)
_ANY_ID = (uuid.UUID(int=0), uuid.UUID(int=2**128 - 1))
# The filters that are a range of a sort's index.
_BOUNDS = {
    "started_on": ("started_from", "started_until"),
    "runtime_s": ("min_runtime_s", "max_runtime_s"),
    "task_count": ("min_tasks", "max_tasks"),
}
# Those that have an index in the order of ids, the narrowest first, and the values that it leaves out.
_BY_ID = {
    "fingerprint": "",
    "tag": "",
    "workflow": "",
    "status": "succeeded",
    "visibility": Visibility.SHARED,
    "engine": "",
    "mine": False,
}


class _CountFilter(django_filters.NumberFilter):
    # The default takes a decimal such as -1e99999999, whose conversion to an integer never ends.
    field_class = forms.IntegerField


class TraceFilter(django_filters.FilterSet):
    mine = django_filters.BooleanFilter(method="filter_mine", widget=django_filters.widgets.BooleanWidget)
    engine = django_filters.CharFilter(method="filter_engine")
    workflow = django_filters.CharFilter(method="filter_workflow", help_text="metadata.workflow")
    status = django_filters.ChoiceFilter(choices=[(status, status) for status in get_args(Status)])
    visibility = django_filters.ChoiceFilter(choices=Visibility.choices)
    min_tasks = _CountFilter("task_count", "gte")
    max_tasks = _CountFilter("task_count", "lte")
    min_runtime_s = django_filters.NumberFilter("runtime_s", "gte")
    max_runtime_s = django_filters.NumberFilter("runtime_s", "lte")
    started_from = django_filters.DateFilter("started_on", "gte")
    started_until = django_filters.DateFilter("started_on", "lte")
    fingerprint = django_filters.CharFilter(
        method="filter_plan", validators=[RegexValidator("^[0-9a-f]{16}$")]
    )
    tag = django_filters.CharFilter(method="filter_tag", max_length=MAX_METADATA_TEXT_LENGTH)
    search = django_filters.CharFilter(
        method="filter_text",
        max_length=MAX_METADATA_TEXT_LENGTH,
        help_text="An engine, a trace's id or title, or text in metadata or own tags.",
    )

    def __init__(self, *args: Any, member: Member | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._member = member

    @property
    def workspace_id(self) -> int:
        return (self._member or self.request.auth.member).workspace_id

    @property
    def own(self) -> Q:
        return Q(workspace_id=self.workspace_id)

    @property
    def others(self) -> Q:
        # An index serves two ranges, but not "differs from".
        return Q(workspace_id__lt=self.workspace_id) | Q(workspace_id__gt=self.workspace_id)

    @property
    def _tagged(self) -> Q:
        # With the bound, SQLite prefers the index of tagged traces to the workspace's others.
        return self.own & TAGGED & Q(id__range=_ANY_ID)

    def admits(self, *, mine: bool) -> bool:
        return self.is_valid() and self.form.cleaned_data.get("mine") in (None, mine)

    @property
    def matching(self) -> TraceQuerySet:
        """None for a filter that cannot be read: to skip it would widen a download or a withdrawal."""
        return self.qs if self.is_valid() else Trace.objects.none()

    def path(self, field: str) -> Traces:
        """One range of an index in the order of `field` that holds all the matching traces, seen or not."""
        if not self.is_valid():
            return Trace.objects.none()
        given = {name: value for name, value in self.form.cleaned_data.items() if value not in (None, "")}
        indexed = [name for name, left_out in _BY_ID.items() if given.get(name, left_out) != left_out]
        path: Traces = Trace.objects.all()
        for name in indexed[:1] if field == "id" else _BOUNDS[field]:
            path = self.filters[name].filter(path, given.get(name))
        return path

    def own_path(self, field: str) -> Traces:
        """As `path`, for the workspace's own traces, in the order of the exact time that `field` rounds."""
        path = Trace.objects.filter(self.own)
        first, last = (self.form.cleaned_data.get(name) for name in _BOUNDS["started_on"])
        if field == "started_on" and first:
            path = path.filter(started_at__gte=timegm(first.timetuple()))
        if field == "started_on" and last:
            path = path.filter(started_at__lte=timegm(last.timetuple()) + SECONDS_A_DAY)
        return path

    def filter_mine(self, traces: Traces, _name: str, mine: bool) -> Traces:
        return traces.filter(self.own if mine else self.others)

    def filter_engine(self, traces: Traces, _name: str, engine: str) -> Traces:
        return traces.filter(engine=engine.lower())

    def filter_workflow(self, traces: Traces, _name: str, workflow: str) -> Traces:
        return traces.filter(NAMED, workflow=workflow_name({"workflow": workflow}))

    def filter_plan(self, traces: Traces, _name: str, fingerprint: str) -> Traces:
        return traces.filter(fingerprint=int.from_bytes(bytes.fromhex(fingerprint), signed=True))

    def filter_tag(self, traces: Traces, _name: str, tag: str) -> Traces:
        return traces.filter(self._tagged, tags__icontains=f'"{_as_stored(tag)}"')

    def filter_text(self, traces: Traces, _name: str, text: str) -> Traces:
        stored = _as_stored(text)
        described = DESCRIBED & (Q(workflow__contains=text.casefold()) | Q(metadata__icontains=stored))
        # True of all, but SQLite uses an index for one of several alternatives only if it has a bound on it.
        described &= Q(id__range=_ANY_ID)
        tagged = self._tagged & Q(tags__icontains=stored)
        found = Q(engine=text.lower()) | described | tagged
        if text.lower().endswith(" run"):  # the title of a trace that names no workflow
            found |= Q(engine=text.lower().removesuffix(" run"), workflow="")
        if shown := _TITLE_AND_ID.fullmatch(text):
            found |= Q(pk__in=_ids_like(shown["id"], shown["title"]))
        return traces.filter(found)


def _ids_like(text: str, title: str | None) -> list[uuid.UUID]:
    """Apart from the main query, so that only the index of ids is scanned."""
    alike = Q(pk__endswith=text.lower()) if len(text) == 6 else Q(pk=uuid.UUID(text))
    ids = list(Trace.objects.filter(alike).values_list("pk", flat=True))
    if title is None:
        return ids
    titled = Q(workflow=title.casefold()) | Q(workflow="", engine=title.lower().removesuffix(" run"))
    return list(Trace.objects.filter(titled, pk__in=ids).values_list("pk", flat=True))


def _as_stored(text: str) -> str:
    """JSON columns are searched as text, in which quotes and backslashes are escaped."""
    return json.dumps(text, ensure_ascii=False)[1:-1]
