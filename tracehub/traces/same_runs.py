"""Finding the stored run that another part of its files names differently."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from heapq import nsmallest

from django.db.models import QuerySet

from tracehub.accounts.models import Workspace
from tracehub.traces.models import Trace
from tracehub.traces.standings import Run
from tracehub.workflow.identity import ENGINES, LARGEST_ZONE_S, is_same_run, may_have_another_id, within_zone
from tracehub.workflow.types import Workflow

_NEAREST = 8  # runs compared, by each of two measures of how near they began


def under_known_keys(workspace: Workspace, runs: Sequence[Run]) -> list[Run]:
    """Each run under the key of the stored run, or of the earlier one among `runs`, that it is."""
    doubtful = {key: run for key, run in runs if may_have_another_id(run) and not run.exported}
    if not doubtful:
        return list(runs)
    begun = [run.start_time or 0 for run in doubtful.values()]
    window = min(begun) - LARGEST_ZONE_S, max(begun) + LARGEST_ZONE_S
    rows = Trace.objects.filter(workspace=workspace, engine__in=ENGINES, started_at__range=window)
    starts = {key: start or 0 for key, start in rows.values_list("run_key", "started_at")}
    stored: Callable[[str], Workflow | None] = lru_cache(4 * _NEAREST)(lambda key: _unpacked(rows, key))
    own_keys = Trace.objects.filter(workspace=workspace, run_key__in=list(doubtful))
    keys = {key: key for key in own_keys.values_list("run_key", flat=True)}
    for key, run in doubtful.items():
        if key not in keys:
            others = ((other, doubtful.get(other) or stored(other)) for other in _nearest(starts, run))
            found = next((other for other, its in others if its and is_same_run(run, its)), key)
            keys[key], starts[key] = keys.get(found, found), run.start_time or 0
    return [(keys.get(key, key), run) for key, run in runs]


def _nearest(starts: dict[str, float], run: Workflow) -> list[str]:
    gaps = {key: abs(start - (run.start_time or 0)) for key, start in starts.items()}
    near = [key for key, gap in gaps.items() if gap <= LARGEST_ZONE_S]
    in_any_zone = nsmallest(_NEAREST, near, lambda key: within_zone(gaps[key]))
    return list(dict.fromkeys([*nsmallest(_NEAREST, near, gaps.__getitem__), *in_any_zone]))


def _unpacked(rows: QuerySet[Trace], key: str) -> Workflow | None:
    trace = rows.filter(run_key=key).first()
    return trace.unpack() if trace else None
