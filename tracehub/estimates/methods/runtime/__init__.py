"""A workflow's overall runtime, from its matching runs and the snapshot. This needs no learning library."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.runtime.beliefs import rounded
from tracehub.estimates.methods.runtime.live import LiveRuns
from tracehub.estimates.methods.runtime.recall import Recall
from tracehub.estimates.methods.runtime.remaining import elapsed_s, remaining_s
from tracehub.estimates.methods.runtime.settings import ALL_INPUTS, LARGEST_INPUTS, settings_of
from tracehub.workflow.estimate import Estimate, Quantiles

if TYPE_CHECKING:
    from tracehub.estimates.methods.runtime.model import RuntimeModel


def estimate_runtimes(
    queries: Sequence[Query], estimates: Sequence[Estimate], model: "RuntimeModel | None"
) -> None:
    """Fills in `runtime_s`, `remaining_s`, `novel`, `basis` and `cluster`."""
    settings = [settings_of(query.workflow) for query in queries]
    recalls = model.recall(queries, settings) if model else [Recall()] * len(queries)
    for query, estimate, its_settings, recall in zip(queries, estimates, settings, recalls, strict=True):
        with_inputs = any(key in (LARGEST_INPUTS, ALL_INPUTS) for key, _ in its_settings)
        key = (LiveRuns, query.fingerprint.plan, with_inputs)
        live = query.evidence.derived(key, partial(LiveRuns, query, with_inputs))
        belief = live.refine(recall.belief, its_settings)
        estimate.runtime_s = belief.in_seconds() if belief else None
        estimate.cluster = recall.cluster
        estimate.novel = recall.novel and not (query.evidence.own or query.evidence.shared)
        estimate.basis = _basis(live, recall, estimate.novel)
        if query.workflow.status == "running":
            elapsed = elapsed_s(query)
            estimate.remaining_s = left = remaining_s(query, estimate, belief, elapsed)
            if left and belief and elapsed:
                estimate.runtime_s = Quantiles(
                    *[rounded(elapsed + each) for each in (left.p10, left.p50, left.p90)]
                )


def _basis(live: LiveRuns, recall: Recall, novel: bool) -> str:
    sources = [f"{live.own_runs:,} of your own runs"] if live.own_runs else []
    if live.shared_runs:
        sources.append(f"{_runs(live.shared_runs, 'shared')} of this plan")
    elif recall.belief and not sources:
        if novel:
            return "A rough guess from other plans: this one is unlike any that the hub has seen"
        sources.append(_runs(recall.belief.runs, "similar shared"))
    if sources:
        return " and ".join(sources)
    if novel:
        return "No runtime: this plan is unlike any run that the hub has seen. Upload one of its runs"
    return "No runtime: no run like this plan is known to have succeeded from start to end"


def _runs(count: int, kind: str) -> str:
    return f"{count:,} {kind} run{'' if count == 1 else 's'}"
