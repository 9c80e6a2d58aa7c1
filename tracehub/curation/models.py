import uuid
from collections.abc import Mapping
from typing import NamedTuple

from django.db import models
from django.db.models import Exists, Func, OuterRef, Q, Subquery
from django.utils import timezone

from tracehub.accounts.models import User, Workspace
from tracehub.traces.models import Trace, Visibility

MAX_REASON_LENGTH = 1000


def shared_traces() -> models.QuerySet[Trace]:
    """All that staff may see. A quarantined trace is among them; a private one never is."""
    return Trace.objects.filter(visibility=Visibility.SHARED)


def shared_findings() -> models.QuerySet["Finding"]:
    return Finding.objects.filter(trace__visibility=Visibility.SHARED)


class FlagQuerySet(models.QuerySet["Flag"]):
    def for_staff(self) -> "FlagQuerySet":
        """A flag goes out of sight with the last of its traces."""
        findings = shared_findings().filter(flag=OuterRef("pk"))
        count = Subquery(findings.values(count=Func("pk", function="COUNT")), models.IntegerField())
        return self.filter(Exists(findings)).annotate(trace_count=count)


class Flag(models.Model):
    """An entry of the review queue: one account's traces that are doubted for one cause."""

    class Kind(models.TextChoices):
        IMPOSSIBLE = "impossible", "Impossible values"
        OUTLIER = "outlier", "Far outliers"
        FLOOD = "flood", "Flood of near-copies"
        REPORT = "report", "Report by a member"

    class Status(models.TextChoices):
        OPEN = "open"
        DISMISSED = "dismissed"
        QUARANTINED = "quarantined"
        RESTORED = "restored"

    kind = models.CharField(max_length=10, choices=Kind)
    contributor = models.ForeignKey(User, models.CASCADE, related_name="+")
    reporter = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    subject = models.CharField(max_length=100, help_text="Tells apart an account's flags of one kind.")
    summary = models.TextField()
    status = models.CharField(max_length=11, choices=Status, default=Status.OPEN, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = FlagQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["contributor", "kind", "subject"],
                condition=Q(status="open"),
                name="one_open_flag_for_a_cause",
            )
        ]

    def __str__(self) -> str:
        return f"Flag {self.pk}: {self.get_kind_display().lower()}"


class Doubt(NamedTuple):
    """A flag that is yet to be raised."""

    kind: Flag.Kind
    contributor_id: int
    subject: str
    summary: str
    details: Mapping[uuid.UUID, str]  # by trace
    reporter: User | None = None


class Finding(models.Model):
    """One trace of a flag. It outlives a dismissal, so that the trace is not flagged for that cause again."""

    flag = models.ForeignKey(Flag, models.CASCADE, related_name="findings", db_index=False)
    trace = models.ForeignKey(Trace, models.CASCADE, related_name="findings")
    detail = models.CharField(max_length=200, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["flag", "trace"], name="each_trace_once_in_a_flag")]

    def __str__(self) -> str:
        return str(self.trace_id)


class Inspection(models.Model):
    """Traces that the automatic checks have yet to see. The row is deleted as their flags are written."""

    trace_ids = models.BinaryField(null=True, help_text="16 bytes each. None: the pool, for new clusters.")
    screened = models.BinaryField(
        null=True, help_text="More traces, with no impossible value: the id, plan and runtime of each."
    )
    swept_until = models.UUIDField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Inspection {self.pk}"


class Notice(models.Model):
    """Tells a workspace what staff did to its traces, or one user what they did to the `subject`, and why.

    It also tells a workspace of runs that were worse than their history. Staff do not see those.
    """

    class Action(models.TextChoices):
        QUARANTINED = "quarantined"
        RESTORED = "restored"
        DELETED = "deleted"
        REVOKED = "revoked"
        REGRESSED = "regressed"

    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, blank=True, related_name="+")
    recipient = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")
    subject = models.CharField(max_length=200, blank=True, help_text="What it is about, if not traces.")
    action = models.CharField(max_length=11, choices=Action)
    reason = models.TextField(blank=True)
    trace_count = models.PositiveIntegerField()
    trace_ids = models.JSONField(help_text="The first few of the traces.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        if self.action == self.Action.REGRESSED:
            runs = "A run was" if self.trace_count == 1 else f"{self.trace_count:,} runs were"
            return f"{runs} clearly worse than expected"
        if self.subject:
            return f"{self.subject} was {self.action}"
        return f"{self.trace_count:,} trace{'s' * (self.trace_count != 1)} {self.action}"


class NoticeReading(models.Model):
    """One user has seen the notice."""

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["notice", "user"], name="each_reader_once")]

    def __str__(self) -> str:
        return f"Reading {self.pk}"
