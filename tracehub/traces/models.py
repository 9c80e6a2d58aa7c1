import json
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone

from tracehub.accounts.models import Member, User, Workspace
from tracehub.core.bulk import groups_of
from tracehub.core.encryption import unseal
from tracehub.core.errors import NewerFormat
from tracehub.core.models import Work
from tracehub.core.revision import advance_revision
from tracehub.workflow.limits import MAX_METADATA_KEY_LENGTH
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow

FORMAT_VERSION = 1
SECONDS_A_DAY = 86_400
IDS_IN_A_CHANGE = 500

# SQLite uses a partial index only if the query has a term of its condition, as it is written there.
NAMED = Q(workflow__gt="")
DESCRIBED = ~Q(metadata={})
TAGGED = ~Q(tags=[])

unpack_body = msgspec.msgpack.Decoder(Workflow).decode


def require_known_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormat("A stored trace", version, FORMAT_VERSION)


class PlainTextEncoder(json.JSONEncoder):
    """Writes `ö` unescaped, so that a search finds it in SQLite as it does in PostgreSQL."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.ensure_ascii = False


class Visibility(models.TextChoices):
    SHARED = "shared"
    PRIVATE = "private"


def new_trace_id() -> uuid.UUID:
    """Random within the day: lists show recent traces first, yet reveal neither a count nor who sent which."""
    return uuid.UUID(bytes=(int(time.time()) // SECONDS_A_DAY).to_bytes(2) + os.urandom(14))


def _listing_index(name: str, field: str) -> models.Index:
    """It holds what lists sort by and who may see a trace, so finding a page need not read the wide rows."""
    fields = [field, "id", "runtime_s", "task_count", "started_on", "workspace", "pooled"]
    return models.Index(fields=list(dict.fromkeys(fields)), name=name)


class TraceQuerySet(models.QuerySet["Trace"]):
    def visible_to(self, member: Member) -> "TraceQuerySet":
        return self.filter(Q(pooled=True) | Q(workspace_id=member.workspace_id))

    def owned_by(self, member: Member) -> "TraceQuerySet":
        return self.filter(workspace_id=member.workspace_id)

    def without_tasks(self) -> "TraceQuerySet":
        return self.defer("body", "sealed_names")

    @transaction.atomic(savepoint=False)
    def update(self, **changes: Any) -> int:
        advance_revision()
        if changes.keys() - {"visibility", "tags"}:
            note_changes(self.values_list("workspace", "pk"))
        return super().update(**changes)

    @transaction.atomic(savepoint=False)
    def delete(self) -> tuple[int, dict[str, int]]:
        advance_revision()
        note_changes(self.values_list("workspace", "pk"))
        return super().delete()


class Trace(models.Model):
    """One run. `body` packs the anonymized workflow; the other columns are for finding it."""

    id = models.UUIDField(primary_key=True, default=new_trace_id, editable=False)
    # Deleting a workspace withdraws its traces first, and a user's row stays while it has any: see signals.py.
    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, db_index=False, related_name="+")
    contributor = models.ForeignKey(User, models.DO_NOTHING, db_index=False, related_name="+")
    run_key = models.CharField(max_length=20)
    visibility = models.CharField(max_length=7, choices=Visibility)
    quarantined = models.BooleanField(default=False)
    quarantine_reason = models.TextField(blank=True)
    pooled = models.GeneratedField(
        expression=Q(visibility=Visibility.SHARED, quarantined=False),
        output_field=models.BooleanField(),
        db_persist=True,
        help_text="Whether other workspaces see it, and the models train on it.",
    )
    engine = models.CharField(max_length=40)
    memory_unit = models.CharField(max_length=15)
    workflow = models.CharField(max_length=200, blank=True, help_text="metadata.workflow")
    status = models.CharField(max_length=9)
    resumed = models.BooleanField(default=False)
    measured = models.BooleanField(default=False)
    task_count = models.PositiveIntegerField()
    runtime_s = models.FloatField(null=True, blank=True)
    started_at = models.FloatField(null=True, blank=True)
    started_on = models.DateField(
        null=True, blank=True, help_text="All that other workspaces learn of the start."
    )
    created_at = models.DateTimeField(default=timezone.now)
    recency = models.FloatField(help_text="The start or, failing that, the upload, in Unix seconds.")
    fingerprint = models.BigIntegerField()
    name_set = models.BigIntegerField(
        null=True, blank=True, help_text="A hash of its task names, unless positional."
    )
    metadata = models.JSONField(default=dict, blank=True, encoder=PlainTextEncoder)
    tags = models.JSONField(
        default=list, blank=True, encoder=PlainTextEncoder, help_text="For its own workspace alone."
    )
    format_version = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    sealed_names = models.BinaryField(null=True)
    body = models.BinaryField()

    objects = TraceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run_key", "workspace"], name="each_run_once_in_a_workspace")
        ]
        # Ids are random, so an index that has them is written all over, unless it leaves most traces out.
        indexes = [
            models.Index(fields=["fingerprint", "id"], name="traces_by_plan"),
            models.Index(fields=["workspace", "id"], name="traces_by_workspace"),
            models.Index(fields=["contributor", "id"], name="traces_by_contributor"),
            models.Index(fields=["id"], name="traces_in_quarantine", condition=Q(quarantined=True)),
            models.Index(fields=["name_set"], name="traces_by_names", condition=Q(name_set__isnull=False)),
            # For the lists' sorts and filters.
            _listing_index("traces_by_day", "started_on"),
            _listing_index("traces_by_runtime", "runtime_s"),
            _listing_index("traces_by_size", "task_count"),
            _listing_index("traces_by_engine", "engine"),
            models.Index(fields=["workspace", "created_at", "id"], name="own_traces_by_upload"),
            models.Index(fields=["workspace", "started_at", "id"], name="own_traces_by_start"),
            models.Index(fields=["workflow", "id"], name="traces_by_workflow", condition=NAMED),
            models.Index(fields=["id"], name="described_traces", condition=DESCRIBED),
            models.Index(fields=["workspace", "id"], name="tagged_traces", condition=TAGGED),
            models.Index(fields=["id"], name="private_traces", condition=Q(visibility=Visibility.PRIVATE)),
            models.Index(
                fields=["status", "id"],
                name="unsuccessful_traces",
                condition=Q(status="failed") | Q(status="running") | Q(status="planned"),
            ),
            models.Index(fields=["engine"], name="pool_by_engine", condition=Q(pooled=True)),
        ]

    def __str__(self) -> str:
        return str(self.id)

    def unpack(self) -> Workflow:
        require_known_format(self.format_version)
        workflow = unpack_body(self.body)
        workflow.metadata = self.metadata
        workflow.derived_keys = [key for key in workflow.derived_keys if key in self.metadata]
        return workflow

    def task_names(self) -> dict[str, str]:
        """Real names by pseudonym, where the workspace chose to keep them."""
        return msgspec.msgpack.decode(unseal(self.sealed_names)) if self.sealed_names else {}


class TraceChange(models.Model):
    """Traces that were added, changed or deleted, and that their workflows' histories have yet to see."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    trace_ids = models.BinaryField(help_text="16 bytes each.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Change {self.pk}"

    @property
    def ids(self) -> list[uuid.UUID]:
        packed = bytes(self.trace_ids)
        return [uuid.UUID(bytes=packed[at : at + 16]) for at in range(0, len(packed), 16)]


def note_changes(traces: Iterable[tuple[int, uuid.UUID]]) -> None:
    """Takes each trace's workspace and id. Call it in the transaction that changes them."""
    by_workspace = defaultdict(list)
    for workspace, pk in traces:
        by_workspace[workspace].append(pk.bytes)
    TraceChange.objects.bulk_create(
        TraceChange(workspace_id=workspace, trace_ids=b"".join(group))
        for workspace, ids in by_workspace.items()
        for group in groups_of(ids, IDS_IN_A_CHANGE)
    )


class TaskName(models.Model):
    """Finds a workspace's sets of task names by any one name in them."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    name = models.BigIntegerField()
    name_set = models.BigIntegerField(db_index=True)
    set_size = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "name_set"], name="each_name_once_in_a_set")]

    def __str__(self) -> str:
        return f"{self.name} in {self.name_set}"


class ToolUse(models.Model):
    """A task whose workspace chose to name its tool."""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="+")
    tool = models.TextField(db_index=True)
    sampled_peaks = models.BooleanField()
    task = models.BinaryField()

    def __str__(self) -> str:
        return self.tool


class PublishedRun(models.Model):
    """An imported trace's credit. It outlives the trace, so that one which staff deleted is not fetched again."""

    contributor = models.ForeignKey(User, models.CASCADE, related_name="+")
    trace = models.ForeignKey(Trace, models.SET_NULL, null=True, blank=True, related_name="+")
    lab = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, help_text="Of its files' digests.")
    sources = models.JSONField(help_text="Each repository's name and page.")

    def __str__(self) -> str:
        return f"A run published by {self.lab}"


class MetadataKey(models.Model):
    """A key that staff have described, or have merged into another."""

    class Kind(models.TextChoices):
        NUMBER = "number"
        TEXT = "text"
        BOOLEAN = "boolean"

    name = models.CharField(max_length=MAX_METADATA_KEY_LENGTH, unique=True)
    kind = models.CharField(max_length=7, choices=Kind)
    description = models.CharField(max_length=200, blank=True)
    synonym_of = models.CharField(max_length=MAX_METADATA_KEY_LENGTH, blank=True)
    renamed_until = models.UUIDField(
        null=True, blank=True, help_text="How far a merge has got, while it lasts."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class PoolChange(models.Model):
    """Shared traces that were added or enriched since the models were last trained."""

    traces = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.traces} traces"


class Withdrawal(models.Model):
    """A trace that left the pool, or lost a value. The row stays until no snapshot holds the trace as it was."""

    trace_id = models.UUIDField()
    account = models.BigIntegerField(
        null=True, blank=True, help_text="Its contributor, unless in quarantine."
    )
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.trace_id)


class WithdrawnRun(models.Model):
    """Keyed hashes of a withdrawn run, which is not stored again unless its workspace restores it."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, related_name="+")
    run_key = models.CharField(max_length=20)
    visibility = models.CharField(max_length=7, choices=Visibility)
    key_id = models.CharField(max_length=20, blank=True, help_text="Its `pseudonym_key_id`.")
    # By these it is known under another key.
    began = models.CharField(max_length=20, blank=True)
    ended = models.CharField(max_length=20, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "run_key"], name="each_run_withdrawn_once")
        ]

    def __str__(self) -> str:
        return self.run_key


class OverruledValue(models.Model):
    """A keyed hash of a metadata key, or of a key and its value, that a member removed from a run or replaced.

    A row also marks each run whose names were taken back: see shared_names.py.
    """

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, related_name="+")
    run_key = models.CharField(max_length=20)
    digest = models.CharField(max_length=20)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "run_key", "digest"], name="each_value_overruled_once"
            )
        ]

    def __str__(self) -> str:
        return self.digest


class KeyInUse(models.Model):
    """The id of a pseudonym key under which a workspace has stored runs."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, db_index=False, related_name="+")
    key_id = models.CharField(max_length=20)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "key_id"], name="each_key_once_in_a_workspace")
        ]

    def __str__(self) -> str:
        return self.key_id


class Upload(Work):
    """Files on their way to becoming traces. `file` is sealed: raw until `is_read`, anonymized after."""

    queue = "ingest"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    contributor = models.ForeignKey(User, models.CASCADE, related_name="+")
    idempotency_key = models.CharField(max_length=64, blank=True)
    visibility = models.CharField(max_length=7, choices=Visibility)
    tool_names = models.BooleanField(default=False)
    task_names = models.BooleanField(default=False)
    metadata = models.JSONField(default=dict, blank=True, help_text="Added to every workflow.")
    preview = models.BooleanField(default=False, help_text="Read, but not stored until it is confirmed.")
    restore = models.BooleanField(default=False, help_text="Store withdrawn runs again.")
    new_key = models.BooleanField(default=False, help_text="A change of the pseudonym key is meant.")
    runs_left_out = models.JSONField(default=list, blank=True, help_text="Run keys, chosen on the preview.")
    runs_restored = models.JSONField(default=list, blank=True, help_text="Run keys, chosen on the preview.")
    file = models.CharField(max_length=200, blank=True)
    is_read = models.BooleanField(default=False)
    found = models.PositiveIntegerField(default=0)
    batches_stored = models.PositiveIntegerField(default=0)
    accepted = models.PositiveIntegerField(default=0)
    duplicates = models.PositiveIntegerField(default=0)
    left_out = models.PositiveIntegerField(
        default=0, help_text="Of the duplicates, those that are no trace here."
    )
    rejected = models.PositiveIntegerField(default=0)
    unreadable_files = models.PositiveIntegerField(default=0)
    sealed_problems = models.BinaryField(null=True)
    trace_ids = models.JSONField(default=list, blank=True, help_text="The first few traces that it became.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="each_request_once",
            )
        ]
        indexes = [models.Index(fields=["created_at", "id"], name="uploads_by_age")]

    def __str__(self) -> str:
        return f"Upload {self.id}"

    @property
    def problems(self) -> list[Problem]:
        return (
            msgspec.json.decode(unseal(self.sealed_problems), type=list[Problem])
            if self.sealed_problems
            else []
        )

    @property
    def known_already(self) -> int:
        return self.duplicates - self.left_out

    @property
    def awaits_confirmation(self) -> bool:
        return self.preview and self.status == self.Status.DONE and bool(self.file)
