"""Which snapshot answers, and which are kept."""

import contextlib
import uuid
from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from tracehub.core.storage import delete_orphans
from tracehub.estimates.forgetting import withdrawn_ids
from tracehub.estimates.models import Snapshot
from tracehub.estimates.snapshot_files import (
    FOLDER,
    DamagedSnapshot,
    delete_files,
    holds_any,
    read_state_dicts,
)

KEPT_SNAPSHOTS = 5


class NotPublishable(Exception):
    pass


def published_snapshot() -> Snapshot | None:
    return Snapshot.objects.filter(published=True).first()


def publish(snapshot: Snapshot, *, pinned: bool = False) -> None:
    """Also rolls back, to an earlier snapshot. Raises `NotPublishable`."""
    try:
        read_state_dicts(snapshot)
    except DamagedSnapshot as damage:
        Snapshot.objects.filter(pk=snapshot.pk).update(damage=str(damage))
        raise NotPublishable(f"{snapshot} is damaged: {damage}") from None
    if holds_any(snapshot, withdrawn_ids()):
        raise NotPublishable(f"{snapshot} was trained on a trace that has since left the pool.")
    switch_to(snapshot, pinned=pinned)


@transaction.atomic
def switch_to(snapshot: Snapshot, *, pinned: bool = False) -> None:
    if snapshot.pk not in Snapshot.objects.select_for_update().order_by("pk").values_list("pk", flat=True):
        raise NotPublishable(f"{snapshot} has been deleted.")
    Snapshot.objects.filter(published=True).update(published=False, pinned=False)
    Snapshot.objects.filter(pk=snapshot.pk).update(
        published=True, published_at=timezone.now(), damage="", pinned=pinned
    )


def set_aside(snapshot: Snapshot, damage: DamagedSnapshot) -> None:
    """Falls back on the last snapshot that was published and is still fit to be."""
    if not Snapshot.objects.filter(pk=snapshot.pk, published=True).update(
        published=False, pinned=False, damage=str(damage)
    ):
        return
    for earlier in Snapshot.objects.filter(damage="", published_at__isnull=False).order_by("-published_at"):
        with contextlib.suppress(NotPublishable):
            publish(earlier)
            break


def prune(withdrawn: Collection[uuid.UUID], *, keep: Snapshot | None) -> None:
    """Deletes the snapshots that hold a withdrawn trace, and those that are old."""
    others = Snapshot.objects.exclude(pk__in=[keep.pk] if keep else []).order_by("-version")
    for age, snapshot in enumerate(others, 1):
        if (age >= KEPT_SNAPSHOTS and not snapshot.published) or holds_any(snapshot, withdrawn):
            delete_files(snapshot)
            snapshot.delete()


def tidy_snapshots() -> None:
    snapshots = Snapshot.objects.only("prefix", "digests")
    delete_orphans(FOLDER, {snapshot.file_name(file) for snapshot in snapshots for file in snapshot.digests})
