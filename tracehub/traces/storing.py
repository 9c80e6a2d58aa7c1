"""Writing anonymized workflows as traces, each run once."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from msgspec.structs import replace

from tracehub.traces.changes import entered_pool, set_visibility
from tracehub.traces.models import PoolChange, Trace, Upload, Visibility, new_trace_id
from tracehub.traces.rows import write_rows
from tracehub.workflow.checks import check
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.outcomes import merge
from tracehub.workflow.types import Workflow


@dataclass
class Stored:
    trace_ids: list[uuid.UUID]  # one for each distinct run, duplicates included
    accepted: int
    faults: list[str]


def store(upload: Upload, runs: Sequence[tuple[str, Workflow]]) -> Stored:
    """Stores (run key, workflow) pairs. Call it in a transaction.

    Raises `IntegrityError` if another worker stores one of the same runs first.
    """
    # By the key alone, which one index has. A planner that thought the workspace small would read all of it.
    rows = Trace.objects.filter(run_key__in=[key for key, _ in runs]).select_for_update().order_by("run_key")
    known = {trace.run_key: trace for trace in rows if trace.workspace_id == upload.workspace_id}
    changed, accepted, faults = _merge_all(known, runs)
    # Rising together, keys and ids go through their indexes in one sweep.
    new_keys = sorted(changed.keys() - known.keys())
    new_ids = sorted((new_trace_id() for _ in new_keys), key=attrgetter("int"))
    ids = {key: trace.id for key, trace in known.items()} | dict(zip(new_keys, new_ids, strict=True))
    written = write_rows(upload, [(ids[key], key, changed[key]) for key in sorted(changed)], known)

    if upload.visibility == Visibility.PRIVATE:
        # Of two wishes for one run the more careful holds, so private data never joins a shared trace.
        set_visibility(Trace.objects.filter(pk__in=[ids[key] for key in known]), Visibility.PRIVATE)
    elif shared := [ids[key] for key in changed if key not in known or known[key].pooled]:
        PoolChange.objects.create(traces=len(shared))
        entered_pool.send(Trace, ids=shared, contributors=[upload.contributor_id], at_hand=written)
    return Stored([ids[key] for key in dict(runs)], accepted, faults)


def _merge_all(
    known: Mapping[str, Trace], runs: Sequence[tuple[str, Workflow]]
) -> tuple[dict[str, Workflow], int, list[str]]:
    """The runs that are new or have gained something, how many of those sent added to them, and the faults."""
    latest = {
        key: replace(trace.unpack(), task_names=trace.task_names() or None) for key, trace in known.items()
    }
    changed: dict[str, Workflow] = {}
    accepted, faults = 0, []
    for key, workflow in runs:
        if key in latest:
            try:
                if workflow == latest[key] or (workflow := merge(latest[key], workflow)) == latest[key]:
                    continue
                check(workflow)
            except InvalidWorkflow as fault:
                faults.append(f"joined with the stored run of the same id: {fault}")
                continue
        latest[key] = changed[key] = workflow
        accepted += 1
    return changed, accepted, faults
