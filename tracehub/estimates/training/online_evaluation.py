"""How well a snapshot foresaw the shared runs that came after it."""

from statistics import mean, median

from tracehub.core.bulk import groups_of
from tracehub.estimates.learned.models import Models
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.models import Snapshot
from tracehub.traces.models import Trace
from tracehub.workflow.outcomes import as_plan

_MOST_RUNS = 200
_RUNS_AT_A_TIME = 10


def score_on_new_runs(snapshot: Snapshot, models: Models) -> dict[str, float]:
    """The models answer alone, since the stored runs would include the very one that is asked about."""
    new = Trace.objects.filter(
        pooled=True, created_at__gt=snapshot.created_at, status="succeeded", resumed=False, runtime_s__gt=0
    )
    pairs = []
    for traces in groups_of(new.order_by("-pk")[:_MOST_RUNS].iterator(_RUNS_AT_A_TIME), _RUNS_AT_A_TIME):
        answers = estimate([Query(as_plan(trace.unpack())) for trace in traces], models)
        for trace, answer in zip(traces, answers, strict=True):
            if answer.runtime_s and trace.runtime_s:
                pairs.append((answer.runtime_s, trace.runtime_s))
    if not pairs:
        return snapshot.foresight
    return {
        "scored": len(pairs),
        "error_ratio": median(abs(said.p50 - took) / took for said, took in pairs),
        "coverage_ratio": mean(said.p10 <= took <= said.p90 for said, took in pairs),
    }
