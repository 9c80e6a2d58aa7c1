"""Comparing each run with what the runs before it let one expect.

Only the workspace's runs that had ended by its start count. No model does, as it may have learned from later ones.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

from msgspec import Struct, msgpack

from tracehub.accounts.large_requests import LARGE_TASKS
from tracehub.core.errors import PASSING
from tracehub.estimates.answers import prepare, unify_metadata
from tracehub.estimates.evidence.matching import attach_evidence
from tracehub.estimates.evidence.queries import MAX_RUNS, StoredRun
from tracehub.estimates.history.drift import find_drift
from tracehub.estimates.history.filing import writing
from tracehub.estimates.history.totals import NEWEST, unpack_figures
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import PastRun
from tracehub.estimates.models import HistoryRun, WorkflowHistory
from tracehub.exports.history import Drift, RunFigures
from tracehub.exports.regression import Regression, find_regressions, is_comparable, well_founded
from tracehub.traces.models import SECONDS_A_DAY, Trace
from tracehub.workflow.estimate import Estimate, Quantiles
from tracehub.workflow.size_figures import SizeFigures
from tracehub.workflow.types import Exported, Workflow

logger = logging.getLogger(__name__)

PAGE = 50  # runs
_MOST_REGRESSIONS = 10
_LARGE_INSTANCES = 50_000
_MOST_TASKS = 60_000  # in the assessed runs of one workflow, as each takes about a millisecond
_LEAST_RUNS_FOR_DRIFT, _DRIFTED_RUNS = 4, 3


class Assessment(Struct):
    expected_runtime_s: Quantiles | None = None
    earlier_runs: int = 0
    regressions: list[Regression] = []


unpack_assessment = msgpack.Decoder(Assessment).decode
unpack_drift = msgpack.Decoder(list[Drift] | None).decode


class Assessor:
    """For a history whose totals are up to date. What it finds is dropped if a run changes meanwhile."""

    def __init__(self, history: WorkflowHistory) -> None:
        self._history = history
        self._newest = history.runs.order_by("-started_at", "-pk")

    def catch_up(self, first: int, last: int, deadline: float, *, large: bool = True) -> bool:
        """Assesses the runs at these places from the newest, and the drift. False if some of that is left."""
        # No estimate reads older runs than MAX_RUNS.
        depth = min(last, MAX_RUNS, _MOST_TASKS // self._history.task_count)
        rows = self._newest.defer("tasks")[first : max(first, depth)]
        owed = [
            (place, row)
            for place, row in enumerate(rows, first)
            if not row.assessment and row.status != "running"
        ]
        owes_drift = last >= PAGE and self._history.drift is None
        if not large and any(is_large(unpack_figures(row.figures)) for row in rows):
            return not (owed or owes_drift)
        for place, row in owed:
            if time.monotonic() > deadline or not self._assess(row, may_notify=place < NEWEST):
                return False
        return not owes_drift or (time.monotonic() <= deadline and self._find_drift())

    def _assess(self, row: HistoryRun, *, may_notify: bool) -> bool:
        found, figures = Assessment(), unpack_figures(row.figures)
        for run, expected, earlier in self._estimated([row], row.started_at):
            if regressions := find_regressions(run, expected):
                before = self._newest.filter(started_at__lte=row.started_at, ended_at__lte=row.started_at)
                others = before.exclude(pk=row.pk).values_list("figures", flat=True)[:PAGE]
                sizes = [
                    SizeFigures(each.input_bytes, each.machine_count, each.instances, each.task_input_bytes)
                    for each in map(unpack_figures, others)
                    if each.status == "succeeded" and each.is_test == figures.is_test
                ]
                regressions = well_founded(regressions, run, sizes) or []
            found = Assessment(expected.runtime_s, earlier, regressions[:_MOST_REGRESSIONS])
        arrived = max(row.ended_at, figures.uploaded_at)
        is_news = found.regressions and may_notify and time.time() - arrived < SECONDS_A_DAY
        with writing(self._history.workspace_id):
            if not self._update(has_assessments=True):
                return False
            stored = HistoryRun.objects.filter(pk=row.pk)
            stored.update(assessment=msgpack.encode(found))
            stored.exclude(notice=HistoryRun.Notice.SENT).update(
                notice=HistoryRun.Notice.OWED if is_news else ""
            )
        return True

    def _find_drift(self) -> bool:
        """The newest runs against the older half, which a slow change has not yet moved."""
        rows = self._newest.filter(status="succeeded").defer("tasks")[:PAGE]
        whole = [row for row in rows if (run := unpack_figures(row.figures)).is_whole and not run.is_test]
        drift = None
        if len(whole) >= _LEAST_RUNS_FOR_DRIFT:
            newer = whole[: len(whole) // 2]
            answers = list(self._estimated(newer[:_DRIFTED_RUNS], newer[-1].started_at, apart_from=newer[-1]))
            if len(answers) > 1 and is_comparable(answers[0][0]):
                drift = find_drift([(run, expected) for run, expected, _ in answers])
        with writing(self._history.workspace_id):
            return self._update(drift=msgpack.encode(drift))

    def _update(self, **changes: object) -> bool:
        history = self._history
        return bool(WorkflowHistory.objects.filter(pk=history.pk, version=history.version).update(**changes))

    @cached_property
    def _ends(self) -> dict[str, float]:
        return dict(self._newest.exclude(status="running").values_list("run_key", "ended_at")[:MAX_RUNS])

    def _estimated(
        self, rows: Sequence[HistoryRun], moment: float, apart_from: HistoryRun | None = None
    ) -> Iterator[tuple[Workflow, Estimate, int]]:
        """Each run, its estimate from the runs that had ended by `moment`, and the number of those."""
        unknown = {row.run_key for row in (*rows, apart_from) if row}
        known = {key for key, end in self._ends.items() if end <= moment} - unknown
        for trace in Trace.objects.filter(pk__in=[row.pk for row in rows]) if known else ():
            try:
                if answer := self._estimate(trace.unpack(), known):
                    yield answer
            except PASSING:
                raise
            except Exception:
                # One run that cannot be estimated must not hold up the others for ever.
                logger.exception("Trace %s could not be assessed", trace.pk)

    def _estimate(self, run: Workflow, known: set[str]) -> tuple[Workflow, Estimate, int] | None:
        def earlier(runs: Sequence[PastRun]) -> list[PastRun]:
            return [run for run in cast(Sequence[StoredRun], runs) if run.mine and run.run_key in known]

        workspace, run.exported = self._history.workspace, Exported(mine=True)
        query = prepare(workspace, run)
        unify_metadata([query])
        for task in query.workflow.tasks:
            task.tool = None  # spares reading other workspaces' runs of it
        attach_evidence(workspace, [query])
        found = query.evidence
        own, partial, like = map(earlier, (found.own, found.own_partial, found.shared))
        query.evidence = replace(found, own=own, own_partial=partial, shared=like, with_tools=())
        return (run, estimate([query], None)[0], len(own + partial + like)) if query.evidence else None


def is_large(run: RunFigures) -> bool:
    """Whether its estimate may take too long for a page to wait."""
    return run.task_count >= LARGE_TASKS or run.instances >= _LARGE_INSTANCES
