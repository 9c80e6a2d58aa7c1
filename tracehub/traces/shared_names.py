"""Taking back the names of a trace's tools and public pipeline, and keeping later uploads from undoing that."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import QuerySet

from tracehub.accounts.models import Workspace
from tracehub.core.bulk import pages_by_pk
from tracehub.core.write_throttling import taking_turns
from tracehub.traces.changes import record_withdrawal, workflow_name
from tracehub.traces.models import OverruledValue, ToolUse, Trace, Upload
from tracehub.traces.rows import pack_body
from tracehub.traces.standings import Run
from tracehub.workflow.shared_names import has_names, without_names

_ROWS_AT_A_TIME = 100  # each is unpacked
_NAMES = "shared names"  # in the place of an overruled value's digest


def take_back_names(traces: QuerySet[Trace]) -> int:
    """Counts the traces that had any. Each group is a transaction of its own."""
    pages = pages_by_pk(traces.values_list("pk"), _ROWS_AT_A_TIME)
    return sum(_take_back([pk for (pk,) in page]) for page in taking_turns(pages))


@transaction.atomic
def _take_back(ids: list) -> int:
    changed, pooled, marks = [], [], []
    for trace in Trace.objects.select_for_update().filter(pk__in=ids).order_by("run_key").iterator(10):
        if has_names(workflow := trace.unpack()):
            bare = without_names(workflow)
            Trace.objects.filter(pk=trace.pk).update(
                body=pack_body(bare), metadata=bare.metadata, workflow=workflow_name(bare.metadata)
            )
            changed.append(trace.pk)
            pooled += [trace.pk] * trace.pooled
            marks.append(
                OverruledValue(workspace_id=trace.workspace_id, run_key=trace.run_key, digest=_NAMES)
            )
    ToolUse.objects.filter(trace__in=changed).delete()
    OverruledValue.objects.bulk_create(marks, ignore_conflicts=True)
    record_withdrawal(pooled)
    return len(changed)


def taken_back(workspace: Workspace, run_keys: Collection[str]) -> set[str]:
    """Those of the runs whose names were taken back."""
    return set(_marks(workspace, run_keys).values_list("run_key", flat=True))


def without_names_taken_back(upload: Upload, runs: Sequence[Run]) -> tuple[Sequence[Run], int, int]:
    """Also counts the runs whose names stay away, and those that get them again because the upload restores them."""
    if not upload.tool_names:
        return runs, 0, 0
    marked = taken_back(upload.workspace, [key for key, run in runs if has_names(run)])
    if not marked:
        return runs, 0, 0
    restored = marked if upload.restore else marked & set(upload.runs_restored)
    _marks(upload.workspace, restored).delete()
    bare = marked - restored
    return [(key, without_names(run) if key in bare else run) for key, run in runs], len(bare), len(restored)


def _marks(workspace: Workspace, run_keys: Collection[str]) -> QuerySet[OverruledValue]:
    return OverruledValue.objects.filter(workspace=workspace, run_key__in=run_keys, digest=_NAMES)
