"""Whatever enters the pool, and every new snapshot, is noted for inspection in the same transaction."""

import uuid
from collections.abc import Collection
from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver

from tracehub.accounts.models import User
from tracehub.curation.contributors import hold_back
from tracehub.curation.models import Inspection
from tracehub.estimates.models import Snapshot
from tracehub.traces.changes import entered_pool
from tracehub.traces.models import Trace


@receiver(entered_pool)
def inspect_later(ids: Collection[uuid.UUID], **_: Any) -> None:
    Inspection.objects.create(trace_ids=b"".join(pk.bytes for pk in ids))


@receiver(entered_pool)
def keep_the_suspended_out(ids: Collection[uuid.UUID], contributors: Collection[int], **_: Any) -> None:
    """An upload may have been waiting when its sender was suspended, and a teammate may share a private trace."""
    for user in User.objects.filter(pk__in=contributors, standing=User.Standing.SUSPENDED):
        hold_back(Trace.objects.filter(pk__in=ids, contributor=user))


@receiver(post_save, sender=Snapshot)
def sweep_later(created: bool, **_: Any) -> None:
    if created:
        Inspection.objects.filter(trace_ids=None).delete()
        Inspection.objects.create(trace_ids=None)
