"""Changing stored traces. Whatever leaves the pool is recorded, so that the models forget it too."""

import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.dispatch import Signal

from tracehub.core.bulk import pages_by_pk
from tracehub.core.write_throttling import taking_turns
from tracehub.traces.metadata_keys import check_kinds, synonyms, without_synonyms
from tracehub.traces.models import PoolChange, TaskName, Trace, Visibility, Withdrawal
from tracehub.traces.removals import remember_runs, remember_values
from tracehub.workflow.checks import check_metadata, check_tags
from tracehub.workflow.types import Metadata, MetadataValue

_ROWS_AT_A_TIME = 2000

# Sent inside the transaction, with the traces' `ids` and the ids of their `contributors`. `at_hand` has the
# fingerprint and the workflow of each that was just written.
entered_pool = Signal()


def workflow_name(metadata: Metadata) -> str:
    return str(metadata.get("workflow", "")).strip().casefold()[:200]


def withdraw(traces: QuerySet[Trace], *, remember: bool = True) -> int:
    """Deletes the traces, and returns their number. Each group is a transaction of its own.

    An upload leaves out the runs that are remembered. A workspace that is being deleted needs to remember none.
    """
    deleted = 0
    for rows in taking_turns(_in_groups(traces)):
        with transaction.atomic():
            record_withdrawal(_pooled_ids(rows))
            if remember:
                remember_runs(rows)
            name_sets = set(rows.values_list("name_set", flat=True))
            deleted += rows.only("pk").delete()[1].get(Trace._meta.label, 0)
            forget_unused_names(name_sets)
    return deleted


def set_visibility(traces: QuerySet[Trace], visibility: str) -> int:
    return _update(traces.exclude(visibility=visibility), visibility=Visibility(visibility))


def quarantine(traces: QuerySet[Trace], *, reason: str) -> int:
    """The traces inform no answer. Only their own workspace still sees them, with the reason."""
    return _update(traces, quarantined=True, quarantine_reason=reason)


def restore(traces: QuerySet[Trace]) -> int:
    return _update(traces.filter(quarantined=True), quarantined=False, quarantine_reason="")


@transaction.atomic
def enrich(traces: QuerySet[Trace], changes: Mapping[str, MetadataValue | None]) -> set[uuid.UUID]:
    """Sets metadata keys; `None` removes one. Returns the ids of the traces that changed.

    Raises `InvalidWorkflow`, and then changes nothing.
    """
    changes = without_synonyms(dict(changes), synonyms())
    check_metadata({key: value for key, value in changes.items() if value is not None})
    check_kinds(changes)
    changed = set()
    for rows in _in_groups(traces):
        added, replaced, overruled = 0, [], []
        columns = rows.select_for_update().values_list("pk", "workspace", "run_key", "metadata", "pooled")
        for pk, workspace, run_key, before, pooled in columns:
            after = {key: value for key, value in (before | dict(changes)).items() if value is not None}
            check_metadata(after, stored=True)
            if after != before:
                Trace.objects.filter(pk=pk).update(metadata=after, workflow=workflow_name(after))
                changed.add(pk)
                added += pooled
            if lost := dict(before.items() - after.items()):
                overruled.append((workspace, run_key, lost))
                # A value that its owner took back must leave the models, as a withdrawn trace does.
                replaced += [pk] * pooled
        remember_values(overruled)
        record_withdrawal(replaced)
        _record_addition(added)
    return changed


def set_tags(trace: Trace, tags: Sequence[str]) -> bool:
    """Whether they changed. Letter case tells no two tags apart, so the first spelling stands."""
    tags = sorted({tag.strip().casefold(): tag.strip() for tag in reversed(tags) if tag.strip()}.values())
    check_tags(tags)
    return tags != trace.tags and bool(Trace.objects.filter(pk=trace.pk).update(tags=tags))


@transaction.atomic
def enrich_and_tag(
    traces: QuerySet[Trace],
    changes: Mapping[str, MetadataValue | None],
    *,
    add: Collection[str] = (),
    remove: Collection[str] = (),
) -> int:
    """Both reach the same traces, even if one takes a trace out of the filter that chose it. Counts those changed."""
    count, unwanted = 0, {tag.casefold() for tag in remove}
    for rows in _in_groups(traces):
        changed = enrich(rows, changes)
        for trace in rows.select_for_update().only("tags") if add or remove else ():
            if set_tags(trace, [*(tag for tag in trace.tags if tag.casefold() not in unwanted), *add]):
                changed.add(trace.pk)
        count += len(changed)
    return count


def forget_unused_names(name_sets: Collection[int | None]) -> None:
    in_use = Trace.objects.filter(name_set=OuterRef("name_set"))
    TaskName.objects.filter(
        ~Exists(in_use), name_set__in=[key for key in name_sets if key is not None]
    ).delete()


def _update(traces: QuerySet[Trace], **changes: object) -> int:
    return sum(_update_group(rows, changes) for rows in taking_turns(_in_groups(traces)))


@transaction.atomic
def _update_group(rows: QuerySet[Trace], changes: Mapping[str, object]) -> int:
    before = _pooled_ids(rows)
    updated = rows.update(**changes)
    after = _pooled_ids(rows)
    record_withdrawal(before - after)
    _record_addition(len(after - before))
    if entered := after - before:
        contributors = set(rows.values_list("contributor", flat=True))
        entered_pool.send(Trace, ids=entered, contributors=contributors, at_hand={})
    return updated


def _in_groups(traces: QuerySet[Trace]) -> Iterator[QuerySet[Trace]]:
    for page in pages_by_pk(traces.values_list("pk"), _ROWS_AT_A_TIME):
        yield Trace.objects.filter(pk__in=[pk for (pk,) in page])


def _pooled_ids(rows: QuerySet[Trace]) -> set[uuid.UUID]:
    return {pk for pk, pooled in rows.select_for_update().values_list("pk", "pooled") if pooled}


def record_withdrawal(ids: Collection[uuid.UUID]) -> None:
    rows = Trace.objects.filter(pk__in=ids).values_list("pk", "contributor", "quarantined")
    Withdrawal.objects.bulk_create(
        Withdrawal(trace_id=pk, account=None if by_staff else account) for pk, account, by_staff in rows
    )


def _record_addition(traces: int) -> None:
    if traces:
        PoolChange.objects.create(traces=traces)
