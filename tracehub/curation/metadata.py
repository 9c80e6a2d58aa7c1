"""Describing metadata keys, and merging those that mean the same."""

import uuid
from collections import Counter

from django.db import transaction

from tracehub.accounts import audit
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.core.bulk import groups_of
from tracehub.core.queues import wake_after_commit
from tracehub.core.write_throttling import taking_turns
from tracehub.estimates.models import Refresh
from tracehub.estimates.refreshes import request_refresh
from tracehub.traces.changes import workflow_name
from tracehub.traces.metadata_keys import WELL_KNOWN, find_key, synonyms, without_synonyms
from tracehub.traces.models import MetadataKey, PoolChange, Trace
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.shared_names import VERSION_KEY

SAMPLED_TRACES = 5000
_PORTION = 50_000
_ROWS_AT_A_TIME = 1000


def undescribed_keys() -> list[tuple[str, int]]:
    """The keys in the pool's recent traces that the hub does not know, the most used first."""
    recent = Trace.objects.filter(pooled=True).order_by("-pk").values_list("metadata", flat=True)
    known = {*WELL_KNOWN, *MetadataKey.objects.values_list("name", flat=True)}
    return Counter(
        key for metadata in recent[:SAMPLED_TRACES] for key in metadata if key not in known
    ).most_common(50)


@transaction.atomic
def describe_key(*, actor: User, name: str, kind: str, description: str) -> MetadataKey:
    """Members are offered the key, and their values must suit its kind. A synonym becomes a key of its own again."""
    _check_name(name)
    fields = {"kind": kind, "description": description, "synonym_of": "", "renamed_until": None}
    key, _ = MetadataKey.objects.update_or_create(name=name, defaults=fields)
    MetadataKey.objects.filter(synonym_of=name).update(kind=kind)
    audit.record(actor, "describe key", f"{name} ({kind})")
    return key


@transaction.atomic
def merge_key(*, actor: User, name: str, into: str) -> MetadataKey:
    """Uploads and plans use the other key from now on. A worker renames it in the stored traces."""
    _check_name(name)
    target = find_key(into)
    if target is None or target.synonym_of or into == name:
        raise Refused("Merge it into another key that is described, and is no synonym itself.")
    fields = {"kind": target.kind, "synonym_of": into, "renamed_until": uuid.UUID(int=0)}
    MetadataKey.objects.filter(synonym_of=name).update(**fields)
    key, _ = MetadataKey.objects.update_or_create(name=name, defaults=fields)
    audit.record(actor, "merge key", f"{name} into {into}")
    wake_after_commit(Refresh.queue)
    return key


@transaction.atomic
def forget_key(*, actor: User, key: MetadataKey) -> None:
    """Its synonyms are forgotten with it. Traces keep their values."""
    MetadataKey.objects.filter(synonym_of=key.name).delete()
    audit.record(actor, "forget key", key)
    key.delete()


def rename_portion() -> None:
    """Private traces are renamed too, or they would no longer match their workspace's plans."""
    if not (key := MetadataKey.objects.exclude(renamed_until=None).first()):
        return
    rows = Trace.objects.filter(pk__gt=key.renamed_until).order_by("pk").values_list("pk", "metadata")
    portion = list(rows[:_PORTION])
    holders = [pk for pk, metadata in portion if key.name in metadata]
    for ids in taking_turns(groups_of(holders, _ROWS_AT_A_TIME)):
        _rename(ids)
    reached = portion[-1][0] if len(portion) == _PORTION else None
    unchanged = MetadataKey.objects.filter(
        pk=key.pk, synonym_of=key.synonym_of, renamed_until=key.renamed_until
    )
    unchanged.update(renamed_until=reached)
    if reached is None and PoolChange.objects.exists():
        request_refresh(reason="Metadata keys were merged")


@transaction.atomic
def _rename(ids: list[uuid.UUID]) -> None:
    known, renamed = synonyms(), 0
    for pk, before, pooled in (
        Trace.objects.select_for_update().filter(pk__in=ids).values_list("pk", "metadata", "pooled")
    ):
        if (after := without_synonyms(before, known)) != before:
            Trace.objects.filter(pk=pk).update(metadata=after, workflow=workflow_name(after))
            renamed += pooled
    if renamed:
        PoolChange.objects.create(traces=renamed)


def _check_name(name: str) -> None:
    # Under another key, a derived version could not be taken back.
    if name in WELL_KNOWN or name == VERSION_KEY:
        raise Refused(f"The key {name} is built in, and cannot be changed.")
    try:
        check_metadata({name: 0})
    except InvalidWorkflow as fault:
        raise Refused(f"{fault.cause.capitalize()}.") from None
