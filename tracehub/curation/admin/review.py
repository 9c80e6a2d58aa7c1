"""The review queue, and the shared traces."""

import re
from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest

from tracehub.accounts.models import User
from tracehub.curation import moderation
from tracehub.curation.admin.base import ReasonForm, RecordAdmin, action, counted, part
from tracehub.curation.impossible import largest
from tracehub.curation.models import Flag, shared_findings, shared_traces
from tracehub.curation.searching import SEARCH_HELP, search_traces
from tracehub.traces.models import Trace
from tracehub.traces.serializers import shared_form
from tracehub.workflow.types import Measured, Task
from tracehub.workflow.units import format_cores, format_duration, format_memory

_LISTED_FINDINGS = 20
_LISTED_TASKS = 100


class Moderating(RecordAdmin):
    def traces_in(self, rows: QuerySet) -> QuerySet[Trace]:
        return rows

    @action(
        "Quarantine",
        warning="The traces leave lists and answers now, and the models at the refresh that follows. "
        "They can be restored.",
        form=ReasonForm,
    )
    def quarantine(self, actor: User, rows: QuerySet, reason: str) -> str:
        count = moderation.quarantine(actor=actor, traces=self.traces_in(rows), reason=reason)
        return counted(count, "trace", "quarantined")

    @action(
        "Restore",
        warning="The traces return to the pool, unless their account is suspended.",
        form=ReasonForm,
    )
    def restore(self, actor: User, rows: QuerySet, reason: str) -> str:
        return counted(
            moderation.restore(actor=actor, traces=self.traces_in(rows), reason=reason), "trace", "restored"
        )

    @action("Delete", warning="The traces are deleted for good, for their owners too.", form=ReasonForm)
    def delete(self, actor: User, rows: QuerySet, reason: str) -> str:
        return counted(
            moderation.delete(actor=actor, traces=self.traces_in(rows), reason=reason), "trace", "deleted"
        )


class OpenByDefault(admin.SimpleListFilter):
    title = parameter_name = "status"

    def value(self) -> str:
        return super().value() or Flag.Status.OPEN

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Flag.Status.choices

    def choices(self, changelist: Any) -> Iterator[Any]:
        _all, *statuses = super().choices(changelist)
        return iter(statuses)

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        # A button on a closed flag's own page names no status.
        names_its_rows = request.POST and request.POST.get("select_across", "0") == "0"
        return queryset if names_its_rows else queryset.filter(status=self.value())


@admin.register(Flag)
class FlagAdmin(Moderating):
    list_display = ["kind", "summary", "traces", "contributor", "created_at"]
    list_filter = [OpenByDefault, "kind"]
    fields = ["summary", "status", "contributor", "reporter", "created_at", "findings"]
    actions = ["dismiss", "quarantine", "restore", "delete"]
    search_fields = ["id"]
    search_help_text = SEARCH_HELP

    def get_queryset(self, request: HttpRequest) -> QuerySet[Flag]:
        return Flag.objects.for_staff().select_related("contributor")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet, search_term: str
    ) -> tuple[QuerySet, bool]:
        if not search_term.strip():
            return queryset, False
        findings = shared_findings().filter(trace__in=search_traces(shared_traces(), search_term))
        return queryset.filter(pk__in=findings.values("flag")), False

    def traces_in(self, rows: QuerySet) -> QuerySet[Trace]:
        return moderation.flagged_traces(list(rows.values_list("pk", flat=True)))

    def offered_actions(self, row: Flag) -> list[str]:
        if row.status == Flag.Status.QUARANTINED:
            return ["restore", "delete"]
        return ["dismiss"] * (row.status == Flag.Status.OPEN) + ["quarantine", "delete"]

    @action("Dismiss")
    def dismiss(self, actor: User, rows: QuerySet[Flag]) -> str:
        flags = list(rows.filter(status=Flag.Status.OPEN))
        for flag in flags:
            moderation.dismiss(actor=actor, flag=flag)
        return counted(len(flags), "flag", "dismissed")

    def traces(self, flag: Any) -> str:
        return f"{flag.trace_count:,}"

    @admin.display(description="traces")
    def findings(self, flag: Flag) -> str:
        rows = shared_findings().filter(flag=flag).values("trace", "detail", "trace__quarantined")
        return part("findings.html", flag=flag, findings=rows[:_LISTED_FINDINGS])


class InQuarantine(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("quarantined", "Quarantined")]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(quarantined=True) if self.value() else queryset


class OfFlag(admin.SimpleListFilter):
    """Shown only once a flag's page has led here."""

    title = parameter_name = "flag"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(self.value(), f"Flag {self.value()}")] if self.value() else []

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not re.fullmatch("[0-9]{1,18}", flag := self.value() or ""):
            raise IncorrectLookupParameters
        return queryset & moderation.flagged_traces([int(flag)])


@admin.register(Trace)
class TraceAdmin(Moderating):
    list_display = ["short_id", "engine", "workflow", "task_count", "runtime", "contributor", "state"]
    list_filter = [InQuarantine, OfFlag]
    search_fields = ["id"]
    search_help_text = f"{SEARCH_HELP} Private traces are never listed."
    fields = [
        *("state", "quarantine_reason", "contributor", "engine", "status", "runtime"),
        *("started_on", "created_at", "metadata", "tasks"),
    ]
    actions = ["quarantine", "restore", "delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trace]:
        # Fetched apart: a join could make the planner start from the users, and then sort every trace.
        return shared_traces().defer("body", "sealed_names").prefetch_related("contributor")

    def get_list_select_related(self, request: HttpRequest) -> Any:
        return ()

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet, search_term: str
    ) -> tuple[QuerySet, bool]:
        return search_traces(queryset, search_term) if search_term.strip() else queryset, False

    def offered_actions(self, row: Trace) -> list[str]:
        return ["restore" if row.quarantined else "quarantine", "delete"]

    @admin.display(description="id")
    def short_id(self, trace: Trace) -> str:
        return f"…{trace.id.hex[-6:]}"

    def runtime(self, trace: Trace) -> str:
        return format_duration(trace.runtime_s)

    def state(self, trace: Trace) -> str:
        return "quarantined" if trace.quarantined else "in the pool"

    def tasks(self, trace: Trace) -> str:
        tasks = shared_form(trace.unpack()).tasks
        rows = [_task_row(task, trace.memory_unit) for task in tasks[:_LISTED_TASKS]]
        return part("tasks.html", rows=rows, more=len(tasks) - len(rows))


def _task_row(task: Task, unit: Any) -> list[object]:
    measured = task.measured or Measured()
    cores, memory = largest(measured.cpu_mean_cores), largest(measured.memory_peak, measured.memory_mean)
    return [
        *(task.id, task.tool or "", ", ".join(task.parents), task.instances),
        *(format_duration(task.runtime_s), format_cores(cores or None), format_memory(memory or None, unit)),
    ]
