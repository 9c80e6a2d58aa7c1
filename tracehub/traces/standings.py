"""What a workspace already knows of each run that is sent to it. A preview shows this, and storing obeys it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from django.db.models import QuerySet

from tracehub.accounts.models import Workspace
from tracehub.traces.copies import shared_elsewhere
from tracehub.traces.models import Trace
from tracehub.traces.pseudonym_keys import under_another_key
from tracehub.traces.removals import withdrawals_of
from tracehub.workflow.types import Workflow

Run = tuple[str, Workflow]  # the run's key, and the anonymized workflow


class State(StrEnum):
    NEW = "new"
    KNOWN = "known"
    WITHDRAWN = "withdrawn"
    FOREIGN = "another workspace's"
    REKEYED = "under another key"


class Standing(NamedTuple):
    state: State
    since: datetime | None = None  # when it was stored, or withdrawn
    visibility: str = ""


_NEW = Standing(State.NEW)


def stored_traces(rows: QuerySet[Trace], workspace: Workspace, runs: Sequence[Run]) -> dict[str, Trace]:
    # By the key alone, which one index has. A planner that thought the workspace small would read all of it.
    rows = rows.filter(run_key__in=[key for key, _ in runs]).order_by("run_key")
    return {trace.run_key: trace for trace in rows if trace.workspace_id == workspace.pk}


def standings(workspace: Workspace, runs: Sequence[Run], stored: Mapping[str, Trace]) -> dict[str, Standing]:
    found = {key: Standing(State.KNOWN, trace.created_at, trace.visibility) for key, trace in stored.items()}
    found |= {key: Standing(State.FOREIGN) for key, run in runs if run.exported and not run.exported.mine}
    for key, row in withdrawals_of(workspace, {key: run for key, run in runs if key not in found}).items():
        found[key] = Standing(State.WITHDRAWN, row.created_at, row.visibility)
    unknown = {key: run for key, run in runs if key not in found}
    found |= dict.fromkeys(under_another_key(workspace, unknown), Standing(State.REKEYED))
    found |= dict.fromkeys(shared_elsewhere(workspace, unknown), Standing(State.FOREIGN))
    return dict.fromkeys(unknown, _NEW) | found
