import uuid
from typing import ClassVar

from django.db import models
from django.utils import timezone


class Work(models.Model):
    """Something that a worker owes. The row is the record; a message on `queue` is only a wake-up."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        PROCESSING = "processing"
        DONE = "done"
        FAILED = "failed"

    OPEN = (Status.QUEUED, Status.PROCESSING)
    queue: ClassVar[str]
    queue_order: ClassVar[tuple[str, ...]] = ("created_at",)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    claim = models.UUIDField(null=True, blank=True)
    claimed_until = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        abstract = True


class Heartbeat(models.Model):
    queue = models.CharField(max_length=20, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue


class RateWindow(models.Model):
    """How many requests of one kind were granted to one caller in one minute."""

    key = models.CharField(max_length=100, primary_key=True)
    minute = models.BigIntegerField()
    granted = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.key


class FileChunk(models.Model):
    """A piece of a file in `DatabaseStorage`."""

    name = models.CharField(max_length=200, db_index=True)
    position = models.PositiveIntegerField()
    data = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["name", "position"], name="one_chunk_in_each_position")
        ]

    def __str__(self) -> str:
        return f"{self.name} [{self.position}]"


class RevisionToken(models.Model):
    """One writer's share of the revision: see revision.py."""

    writer = models.BigIntegerField(primary_key=True)
    token = models.BigIntegerField()

    def __str__(self) -> str:
        return str(self.writer)
