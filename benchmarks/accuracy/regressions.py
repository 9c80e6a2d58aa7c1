"""How often a workflow's history calls a published run clearly worse, and how often it finds a planted slowdown.

No one has marked these runs as faulty, so each alarm on them counts as false. Each set is one workspace's.
"""

import sys
from collections.abc import Iterator
from itertools import count
from math import inf

from msgspec.structs import replace

from benchmarks.accuracy.hub import Hub, read  # sets Django up
from tracehub.estimates.history.assessments import PAGE, Assessor
from tracehub.estimates.history.reading import assessed_run
from tracehub.estimates.history.upkeep import catch_up
from tracehub.estimates.models import HistoryRun, WorkflowHistory
from tracehub.traces.models import Trace
from tracehub.traces.rows import pack_body
from tracehub.workflow.types import Task, Workflow

SLOWDOWN = 3
_SETS = {
    "sizing": "sizing",
    "labs": "labs",
    "nextflow": "nextflow",
    "wfformat": "wfformat",
    "spark-metadata": "spark-metadata/history.jsonl.gz",
    "alibaba-week": "alibaba-week/history",
}
_MOST_RUNS, _MOST_WORKFLOWS = 10_000, 30  # of a set: its first runs, and the workflows with the most of them
_users = (f"user-{number}" for number in count())


def run(*names: str) -> list[dict]:
    hub = Hub()
    return [{"set": name, **_score(hub, read(_SETS.get(name, name))[:_MOST_RUNS])} for name in names or _SETS]


def _score(hub: Hub, runs: list[Workflow]) -> dict[str, int]:
    hub.upload(runs, user=(user := next(_users)), private=True)
    compared = list(_compared_runs(hub.member(user).workspace_id))
    return {
        "compared": len(compared),
        "false_alarms": sum(bool(assessed_run(row).regressions) for _, row in compared),
        "slowdowns_found": sum(_is_found_when_slowed(*each) for each in compared),
    }


def _compared_runs(workspace: int) -> Iterator[tuple[int, HistoryRun]]:
    """Each with its place from the newest."""
    catch_up(workspace, inf)
    histories = WorkflowHistory.objects.filter(workspace=workspace).order_by("-run_count", "-last_run_at")
    for history in histories[:_MOST_WORKFLOWS]:
        Assessor(history).catch_up(0, PAGE, inf)
        rows = enumerate(history.runs.order_by("-started_at", "-pk")[:PAGE])
        yield from ((place, row) for place, row in rows if assessed_run(row).earlier_runs)


def _is_found_when_slowed(place: int, row: HistoryRun) -> bool:
    """That run alone is slowed, and is then put back."""
    stored = Trace.objects.filter(pk=row.pk)
    trace = stored.get()
    stored.update(body=pack_body(_slowed(trace.unpack())))
    HistoryRun.objects.filter(pk=row.pk).update(assessment=None)
    Assessor(row.history).catch_up(place, place + 1, inf)
    stored.update(body=trace.body)
    return bool(assessed_run(HistoryRun.objects.get(pk=row.pk)).regressions)


def _slowed(trace: Workflow) -> Workflow:
    def longer(seconds: float | None) -> float | None:
        return seconds and SLOWDOWN * seconds

    def slowed(task: Task) -> Task:
        measured = task.measured
        if measured and measured.runtime_s:
            measured = replace(measured, runtime_s=list(map(longer, measured.runtime_s)))
        return replace(task, runtime_s=longer(task.runtime_s), measured=measured)

    return replace(trace, runtime_s=longer(trace.runtime_s), tasks=list(map(slowed, trace.tasks)))


if __name__ == "__main__":
    for result in run(*sys.argv[1:]):
        print(result)
