"""Whatever enters the pool, and every new snapshot, is noted for inspection in the same transaction."""

import time
import uuid
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from django.db.models.signals import post_save
from django.dispatch import receiver

from tracehub.accounts.closing import account_closed
from tracehub.accounts.models import User
from tracehub.curation.contributors import hold_back
from tracehub.curation.impossible import impossibilities
from tracehub.curation.models import Flag, Inspection, Notice, NoticeReading
from tracehub.estimates.models import Snapshot
from tracehub.traces.changes import entered_pool
from tracehub.traces.models import Trace
from tracehub.workflow.types import Workflow


@receiver(entered_pool)
def inspect_later(
    ids: Collection[uuid.UUID], at_hand: Mapping[uuid.UUID, tuple[int, Workflow]], **_: Any
) -> None:
    """Those whose plan and workflow are `at_hand` are screened now, so that only a suspect is read again."""
    now, unscreened, screened = time.time(), [], []
    for pk in ids:
        plan, workflow = at_hand.get(pk, (0, None))
        if workflow is None or any(impossibilities(workflow, now)):
            unscreened.append(pk.bytes)
        else:
            screened.append((pk, plan, workflow.full_runtime_s))
    Inspection.objects.create(trace_ids=b"".join(unscreened), screened=msgspec.msgpack.encode(screened))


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


@receiver(account_closed)
def forget_the_person(user: User, **_: Any) -> None:
    """The flags on the account's traces stay, as those traces do."""
    Notice.objects.filter(recipient=user).delete()
    NoticeReading.objects.filter(user=user).delete()
    Flag.objects.filter(reporter=user).update(reporter=None)
