"""A cluster's runs as they are stored now, and the figures that describe just those runs.

A snapshot says which plans a cluster has. Runs of them come and go before the next one.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from django.core.cache import cache
from django.db.models import Case, F, Q, When

from tracehub.core.revision import current_revision
from tracehub.estimates.models import Cluster, ClusterPlan
from tracehub.traces.models import Trace, TraceQuerySet

WHOLE = Q(status="succeeded", resumed=False, runtime_s__isnull=False)
# Figures are kept until any trace changes. Those of a cluster this large are kept even then, for `_LAG_S`.
_MANY_RUNS = 10_000
_LAG_S = 300


class _Run(NamedTuple):
    plan: int
    workflow: str
    task_count: int
    runtime_s: float | None  # of a whole run


def cluster_traces(cluster: Cluster) -> TraceQuerySet:
    """The most recently added first."""
    plans = cluster.plans.values("fingerprint")
    runs = Trace.objects.filter(pooled=True, fingerprint__in=plans, memory_unit=cluster.memory_unit)
    return runs.without_tasks().order_by("-pk")


def with_live_figures(clusters: Iterable[Cluster]) -> list[Cluster]:
    """Replaces the snapshot's counts and runtimes, and adds `whole_runs`, `workflow` and `typical_task_count`."""
    by_key = {f"cluster-{cluster.snapshot_id}-{cluster.number}": cluster for cluster in clusters}
    revision = current_revision()
    known = {
        key: figures
        for key, (read_at, figures) in cache.get_many(by_key).items()
        if read_at == revision or figures["size"] >= _MANY_RUNS
    }
    if stale := {key: cluster for key, cluster in by_key.items() if key not in known}:
        runs = _runs_by_cluster(list(stale.values()))
        known |= {key: _figures(runs[cluster.pk]) for key, cluster in stale.items()}
        cache.set_many({key: (revision, known[key]) for key in stale}, _LAG_S)
    for key, cluster in by_key.items():
        vars(cluster).update(known[key])
    return list(by_key.values())


def _runs_by_cluster(clusters: list[Cluster]) -> dict[int, list[_Run]]:
    plans = ClusterPlan.objects.filter(cluster__in=clusters)
    units = {cluster.pk: cluster.memory_unit for cluster in clusters}
    holders = {(plan, units[pk]): pk for plan, pk in plans.values_list("fingerprint", "cluster")}
    rows = Trace.objects.filter(pooled=True, fingerprint__in=plans.values("fingerprint")).values_list(
        "fingerprint", "workflow", "task_count", Case(When(WHOLE, then=F("runtime_s"))), "memory_unit"
    )
    runs = defaultdict(list)
    for plan, workflow, task_count, runtime_s, unit in rows:
        runs[holders.get((plan, unit), 0)].append(_Run(plan, workflow, task_count, runtime_s))
    return runs


def _figures(runs: list[_Run]) -> dict[str, object]:
    runtimes = [run.runtime_s for run in runs if run.runtime_s is not None]
    p10, median, p90 = np.percentile(runtimes, [10, 50, 90]).tolist() if runtimes else (None, None, None)
    names = Counter(run.workflow for run in runs)
    return {
        "size": len(runs),
        "plan_count": len({run.plan for run in runs}),
        "whole_runs": len(runtimes),
        "p10_runtime_s": p10,
        "median_runtime_s": median,
        "p90_runtime_s": p90,
        "workflow": next((name for name, count in names.items() if name and 2 * count > len(runs)), None),
        "typical_task_count": statistics.median_low(run.task_count for run in runs) if runs else None,
    }
