"""How well a snapshot foresaw the shared runs that came after it."""

from collections.abc import Sequence
from functools import partial
from statistics import mean, median

from tracehub.accounts.models import Workspace
from tracehub.core.bulk import groups_of
from tracehub.estimates.evidence.matching import attach_evidence
from tracehub.estimates.learned.models import Models
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import Evidence, Query
from tracehub.estimates.models import Snapshot
from tracehub.traces.models import Trace
from tracehub.workflow.outcomes import as_plan

_MOST_RUNS = 200
_RUNS_AT_A_TIME = 10
_MOST_TASKS_MATCHED = 500  # in all, as each is forecast from its own history


def score_on_new_runs(snapshot: Snapshot, models: Models) -> dict[str, float]:
    """The models answer alone where they can, and otherwise with the shared runs that the snapshot had."""
    new = Trace.objects.filter(
        pooled=True, created_at__gt=snapshot.created_at, status="succeeded", resumed=False, runtime_s__gt=0
    )
    pairs, tasks_matched = [], 0
    attach = partial(_attach_earlier_runs, until=snapshot.created_at.timestamp())
    for traces in groups_of(new.order_by("-pk")[:_MOST_RUNS].iterator(_RUNS_AT_A_TIME), _RUNS_AT_A_TIME):
        queries = [Query(as_plan(trace.unpack())) for trace in traces]
        for trace, query, answer in zip(traces, queries, estimate(queries, models), strict=True):
            if not answer.runtime_s and tasks_matched + len(answer.tasks) <= _MOST_TASKS_MATCHED:
                tasks_matched += len(answer.tasks)
                [answer] = estimate([query], models, attach_evidence=attach)
            if answer.runtime_s and trace.runtime_s:
                pairs.append((answer.runtime_s, trace.runtime_s))
    if not pairs:
        return snapshot.online_metrics
    return {
        "scored": len(pairs),
        "error_ratio": median(abs(said.p50 - took) / took for said, took in pairs),
        "coverage_ratio": mean(said.p10 <= took <= said.p90 for said, took in pairs),
    }


def _attach_earlier_runs(queries: Sequence[Query], until: float) -> None:
    """As for a newcomer who names no tool, so that no private run counts."""
    for task in (task for query in queries for task in query.workflow.tasks):
        task.tool = None
    attach_evidence(Workspace(pk=0), queries)
    for query in queries:
        query.evidence = Evidence(shared=[run for run in query.evidence.shared if run.pooled_at <= until])
