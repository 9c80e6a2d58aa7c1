"""Finding the stored run that another part of its files names differently."""

from collections.abc import Sequence
from functools import lru_cache, partial
from heapq import nsmallest

from django.db.models import QuerySet

from tracehub.accounts.models import Workspace
from tracehub.traces.models import Trace
from tracehub.traces.standings import Run
from tracehub.workflow.identity import ENGINES, LARGEST_ZONE_S, is_same_run, may_have_another_id, within_zone
from tracehub.workflow.types import Workflow

_COMPARED = 8  # runs, by each measure of how near they are


def under_known_keys(workspace: Workspace, runs: Sequence[Run]) -> list[Run]:
    """Each run under the key of the stored run, or of the earlier one among `runs`, that it is."""
    doubtful = {key: run for key, run in runs if may_have_another_id(run) and not run.exported}
    if not doubtful:
        return list(runs)
    traces = Trace.objects.filter(workspace=workspace, engine__in=ENGINES)
    keys = {key: key for key in traces.filter(run_key__in=list(doubtful)).values_list("run_key", flat=True)}
    unknown = {key: run for key, run in doubtful.items() if key not in keys}
    candidates = _Candidates(traces, list(unknown.values()))
    stored = lru_cache(4 * _COMPARED)(partial(_unpacked, traces))
    for key, run in unknown.items():
        others = ((other, unknown.get(other) or stored(other)) for other in candidates.near(run))
        found = next((other for other, its in others if its and is_same_run(run, its)), key)
        keys[key] = keys.get(found, found)
        candidates.add(key, run)
    return [(keys.get(key, key), run) for key, run in runs]


class _Candidates:
    """The runs that began about when one of `runs` did and, as cached rows have no start, the latest resumed."""

    def __init__(self, traces: QuerySet[Trace], runs: Sequence[Workflow]) -> None:
        self._starts: dict[str, float] = {}
        self._resumed: list[str] = []
        if begun := [run.start_time for run in runs if run.start_time is not None]:
            rows = traces.filter(started_at__range=(min(begun) - LARGEST_ZONE_S, max(begun) + LARGEST_ZONE_S))
            self._starts = {key: start or 0 for key, start in rows.values_list("run_key", "started_at")}
        if any(run.resumed for run in runs):
            latest = traces.filter(resumed=True).order_by("-created_at")[:_COMPARED]
            self._resumed = list(latest.values_list("run_key", flat=True))

    def add(self, key: str, run: Workflow) -> None:
        if run.start_time is not None:
            self._starts[key] = run.start_time
        if run.resumed:
            self._resumed = [key, *self._resumed][:_COMPARED]

    def near(self, run: Workflow) -> list[str]:
        gaps = {key: abs(start - (run.start_time or 0)) for key, start in self._starts.items()}
        near = [key for key, gap in gaps.items() if gap <= LARGEST_ZONE_S]
        nearest = nsmallest(_COMPARED, near, gaps.__getitem__)
        in_any_zone = nsmallest(_COMPARED, near, lambda key: within_zone(gaps[key]))
        return list(dict.fromkeys([*nearest, *in_any_zone, *(self._resumed if run.resumed else ())]))


def _unpacked(traces: QuerySet[Trace], key: str) -> Workflow | None:
    trace = traces.filter(run_key=key).first()
    return trace.unpack() if trace else None
