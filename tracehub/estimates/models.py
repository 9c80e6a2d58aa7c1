import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone

from tracehub.accounts.models import User, Workspace
from tracehub.core.models import Work
from tracehub.workflow.engines import traits_of

FORMAT_VERSION = 2


class Snapshot(models.Model):
    """The models as one refresh trained them. Its files never change."""

    version = models.AutoField(primary_key=True)
    created_at = models.DateTimeField(default=timezone.now)
    format_version = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    prefix = models.CharField(max_length=100, help_text="How the names of its files begin.")
    digests = models.JSONField(help_text="SHA-256, by file.")
    trace_count = models.PositiveIntegerField()
    engines = models.JSONField(default=dict, help_text="Traces, by engine.")
    changes_since_scratch = models.PositiveIntegerField(default=0)
    training_s = models.FloatField()
    device = models.CharField(max_length=200, blank=True, help_text="What trained it; empty where unknown.")
    device_warning = models.TextField(blank=True, help_text="Why a GPU that was present was not used.")
    reports = models.JSONField(default=dict, help_text="Scores, curves and facts, by model.")
    online_metrics = models.JSONField(
        default=dict, help_text="How its predecessor did on the runs that came since."
    )
    objection = models.TextField(blank=True, help_text="Why it is clearly worse, if it is.")
    damage = models.TextField(blank=True)
    published = models.BooleanField(default=False)
    published_at = models.DateTimeField(null=True, blank=True)
    pinned = models.BooleanField(
        default=False, help_text="Staff rolled back to it, so no new trace is learned."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["published"], condition=Q(published=True), name="one_published_snapshot"
            )
        ]

    def __str__(self) -> str:
        return f"Snapshot {self.version}"

    def file_name(self, file: str) -> str:
        return f"{self.prefix}.{file}"


class ClusterLabel(models.Model):
    """A name for whichever cluster holds most of these plans, so that it outlives a snapshot."""

    text = models.CharField(max_length=100)
    plans = models.JSONField()

    def __str__(self) -> str:
        return self.text


class Cluster(models.Model):
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="clusters")
    number = models.PositiveIntegerField(help_text="Its id in estimates.")
    label = models.ForeignKey(ClusterLabel, models.SET_NULL, null=True, blank=True, related_name="clusters")
    engine = models.CharField(max_length=40)
    memory_unit = models.CharField(max_length=15)
    size = models.PositiveIntegerField()
    plan_count = models.PositiveIntegerField()
    typical_plan = models.BigIntegerField()
    p10_runtime_s = models.FloatField(null=True, blank=True)
    median_runtime_s = models.FloatField(null=True, blank=True)
    p90_runtime_s = models.FloatField(null=True, blank=True)
    x = models.FloatField()
    y = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["snapshot", "number"], name="each_number_once_in_a_snapshot")
        ]
        indexes = [models.Index(fields=["snapshot", "-size"], name="clusters_by_size")]

    def __str__(self) -> str:
        return self.label.text if self.label else f"Cluster {self.number}"


class ClusterPlan(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="plans")
    fingerprint = models.BigIntegerField(db_index=True)

    def __str__(self) -> str:
        return str(self.fingerprint)


class Refresh(Work):
    queue = "train"

    reason = models.CharField(max_length=200)
    requested_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    started_at = models.DateTimeField(null=True, blank=True, help_text="When it began to read the pool.")
    stage = models.CharField(max_length=200, blank=True)
    progress = models.FloatField(default=0)
    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, blank=True, related_name="+")
    message = models.TextField(blank=True)
    forgot_for = models.JSONField(
        default=list, blank=True, help_text="The accounts whose withdrawals it took."
    )

    class Meta:
        verbose_name_plural = "refreshes"
        constraints = [
            models.UniqueConstraint(
                fields=["status"],
                condition=Q(status__in=Work.OPEN),
                name="one_refresh_running_and_one_waiting",
            )
        ]

    def __str__(self) -> str:
        return f"Refresh {self.id}"


class EstimateBatch(Work):
    """`file` is sealed: the plans until they are answered, the results after."""

    queue = "estimate"
    queue_order = ("backlog", "created_at")

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    file = models.CharField(max_length=200)
    backlog = models.PositiveIntegerField(default=0, help_text="Its members' open batches when it came.")
    use_outcomes = models.BooleanField(default=False, help_text="Whether each plan counts as a past run too.")

    class Meta:
        verbose_name_plural = "estimate batches"

    def __str__(self) -> str:
        return f"Batch {self.id}"


class WorkflowHistory(models.Model):
    """One workspace's runs of one workflow. All of it is worked out from their traces: see `history/`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, related_name="+")
    engine = models.CharField(max_length=40)
    memory_unit = models.CharField(max_length=15)
    name = models.CharField(max_length=200, blank=True, help_text="Its runs' metadata.workflow.")
    # By these a run with no name finds it.
    key = models.BigIntegerField(help_text="A hash of a run's task names or, if positional, of its plan.")
    is_whole = models.BooleanField(default=False, help_text="Whether that run succeeded.")
    task_count = models.PositiveIntegerField(default=0)
    last_run_at = models.FloatField(default=0)
    run_count = models.PositiveIntegerField(default=0)
    wasted_gib_hours = models.FloatField(default=0)
    # The totals cover the runs up to this one, in the order of their starts.
    counted_until = models.FloatField(null=True, blank=True)
    counted_run = models.UUIDField(null=True, blank=True)
    is_stale = models.BooleanField(default=True, help_text="Whether the totals lack some runs.")
    version = models.PositiveIntegerField(default=0, help_text="Grows with each change to its finished runs.")
    to_assess = models.PositiveIntegerField(
        default=0, help_text="How many of its newest runs a worker checks."
    )
    has_assessments = models.BooleanField(default=False)
    sealed_title = models.BinaryField(null=True, help_text="What its real task names call it.")
    totals = models.BinaryField(default=b"")
    drift = models.BinaryField(null=True)
    name_sample = models.BinaryField(default=b"", help_text="The smallest hashes of that run's task names.")
    task_totals = models.BinaryField(default=b"")

    class Meta:
        verbose_name_plural = "workflow histories"
        indexes = [
            models.Index(fields=["workspace", "last_run_at", "id"], name="histories_by_last_run"),
            models.Index(fields=["workspace", "run_count", "id"], name="histories_by_runs"),
            models.Index(fields=["workspace", "wasted_gib_hours", "id"], name="histories_by_waste"),
            models.Index(fields=["workspace", "engine", "run_count"], name="histories_by_engine"),
            models.Index(fields=["workspace", "key"], name="histories_by_key"),
            models.Index(fields=["workspace", "name"], name="histories_by_name"),
            models.Index(fields=["workspace"], name="stale_histories", condition=Q(is_stale=True)),
            models.Index(fields=["workspace"], name="histories_to_assess", condition=Q(to_assess__gt=0)),
        ]

    def __str__(self) -> str:
        return f"History {self.id}"

    @property
    def is_job(self) -> bool:
        return traits_of(self.engine).lone_jobs and self.task_count == 1


class HistoryRun(models.Model):
    """A trace's figures. No foreign key ties the two, so that changing traces never waits for a history."""

    class Notice(models.TextChoices):
        OWED = "owed"
        SENT = "sent"

    trace_id = models.UUIDField(primary_key=True)
    history = models.ForeignKey(WorkflowHistory, models.CASCADE, db_index=False, related_name="runs")
    run_key = models.CharField(max_length=20)
    key = models.BigIntegerField()
    name = models.CharField(max_length=200, blank=True)
    status = models.CharField(max_length=9)
    started_at = models.FloatField(help_text="The start or, failing that, the upload, in Unix seconds.")
    ended_at = models.FloatField(help_text="From when its outcome was known.")
    notice = models.CharField(max_length=4, choices=Notice, blank=True)
    figures = models.BinaryField()
    assessment = models.BinaryField(null=True, help_text="How it compares with the runs before it.")
    tasks = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(fields=["history", "started_at", "trace_id"], name="runs_of_a_history"),
            models.Index(fields=["history"], name="runs_that_owe_a_notice", condition=Q(notice="owed")),
        ]

    def __str__(self) -> str:
        return str(self.trace_id)
