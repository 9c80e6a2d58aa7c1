from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.curation import publishing
from tracehub.curation.admin.base import RecordAdmin, action, part
from tracehub.curation.admin.training_report import describe_reports
from tracehub.estimates.cluster_runs import with_live_figures
from tracehub.estimates.models import Cluster, Snapshot
from tracehub.workflow.units import format_duration


@admin.register(Snapshot)
class SnapshotAdmin(RecordAdmin):
    change_list_template = "admin/curation/with_refresh.html"
    list_display = ["__str__", "state", "created_at", "trace_count", "training"]
    fields = ["state", "created_at", "trace_count", "by_engine", "training", "results"]
    actions = ["publish"]

    def offered_actions(self, row: Snapshot) -> list[str]:
        return [] if row.published else ["publish"]

    def state(self, snapshot: Snapshot) -> str:
        if snapshot.published:
            return (
                "Published, and pinned by a rollback until staff refresh" if snapshot.pinned else "Published"
            )
        if snapshot.damage:
            return f"Damaged: {snapshot.damage}"
        return "Published earlier" if snapshot.published_at else f"Held back: {snapshot.objection}"

    def by_engine(self, snapshot: Snapshot) -> str:
        return ", ".join(f"{engine} {count:,}" for engine, count in snapshot.engines.items())

    def training(self, snapshot: Snapshot) -> str:
        where = f" on {snapshot.device}" if snapshot.device else ""
        return f"{format_duration(snapshot.training_s)}{where}. {snapshot.device_warning}".rstrip(". ")

    def results(self, snapshot: Snapshot) -> str:
        return part("training_report.html", models=describe_reports(snapshot.reports))

    @action("Publish")
    def publish(self, actor: User, rows: QuerySet[Snapshot]) -> str:
        if len(rows) != 1:
            raise Refused("Choose one snapshot.")
        publishing.publish(actor=actor, snapshot=rows[0])
        return f"{rows[0]} is published, and gives the answers from now on."


class LabelForm(forms.Form):
    text = forms.CharField(
        label="Label", max_length=100, required=False, help_text="Empty removes the label."
    )


@admin.register(Cluster)
class ClusterAdmin(RecordAdmin):
    """The published snapshot's. A label passes to the other snapshots by itself."""

    list_display = ["number", "label_text", "engine", "size", "plan_count", "runtime"]
    ordering = ["-size"]
    search_fields = ["=number", "label__text", "=engine"]
    actions = ["set_label"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Cluster]:
        return Cluster.objects.filter(snapshot__published=True).select_related("label")

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        listing = super().get_changelist_instance(request)
        with_live_figures(listing.result_list)
        return listing

    def get_object(self, *args: Any, **kwargs: Any) -> Cluster | None:
        cluster = super().get_object(*args, **kwargs)
        return cluster and with_live_figures([cluster])[0]

    @admin.display(description="label")
    def label_text(self, cluster: Cluster) -> str | None:
        return cluster.label.text if cluster.label else None

    def runtime(self, cluster: Cluster) -> str:
        low, median, high = map(
            format_duration, (cluster.p10_runtime_s, cluster.median_runtime_s, cluster.p90_runtime_s)
        )
        return median if cluster.median_runtime_s is None else f"{median} ({low} to {high})"

    @action(
        "Label", warning="Every member sees the label. It passes on to the next snapshot.", form=LabelForm
    )
    def set_label(self, actor: User, rows: QuerySet[Cluster], text: str) -> str:
        for cluster in rows:
            publishing.label(actor=actor, cluster=cluster, text=text)
        return "The label is saved."
