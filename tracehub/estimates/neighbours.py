"""The stored runs that are most like a plan or a cluster, for people to look at.

They are read live, so a trace that left the pool is gone from here at once.
"""

import heapq
import math
import operator
from datetime import date
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, cast

from django.db.models import Q, Subquery

from tracehub.accounts.models import Member
from tracehub.estimates.cluster_runs import WHOLE, cluster_traces, with_live_figures
from tracehub.estimates.evidence.queries import StoredRun
from tracehub.estimates.loading import published_models
from tracehub.estimates.methods.inputs import PastRun, Query
from tracehub.estimates.models import Cluster, ClusterPlan
from tracehub.traces.models import Trace, TraceQuerySet
from tracehub.workflow.types import Metadata

NEIGHBOURS = 8
CLUSTER_SAMPLE = 500
_OWN_NEIGHBOURS = 4
_TYPICAL_PLANS = 10


class Neighbour(NamedTuple):
    trace: Trace
    likeness: Literal["same tasks", "same plan", "similar plan"]


def nearest_runs(member: Member, query: Query, *, apart_from: Trace | None = None) -> list[Neighbour]:
    """`query` has been answered, and so holds its evidence."""
    runs = (
        Trace.objects.visible_to(member).without_tasks().filter(quarantined=False).exclude(status="planned")
    )
    runs = runs.exclude(pk=apart_from.pk) if apart_from else runs
    gap = partial(_input_gap, query.workflow.metadata)
    nearest = heapq.nsmallest(_OWN_NEIGHBOURS + 1, query.evidence.own, key=gap)
    ids: list[Any] = [run.id for run in nearest if isinstance(run, StoredRun)]
    own = sorted(runs.filter(pk__in=ids).order_by("-recency"), key=gap)
    found = [Neighbour(trace, "same tasks") for trace in own[:_OWN_NEIGHBOURS]]
    others = runs.exclude(pk__in=[neighbour.trace.pk for neighbour in found])
    same_plan = others.filter(fingerprint=query.fingerprint.plan).order_by("-pk")[: NEIGHBOURS - len(found)]
    found += [Neighbour(trace, "same plan") for trace in same_plan]
    if len(found) < NEIGHBOURS:
        found += [Neighbour(trace, "similar plan") for trace in _one_of_each(others, _nearest_plans(query))]
    return found[:NEIGHBOURS]


def published_cluster(number: int) -> Cluster | None:
    clusters = Cluster.objects.filter(snapshot__published=True, number=number).select_related("label")
    return next(iter(with_live_figures(clusters)), None)


def cluster_of(fingerprint: int) -> Cluster | None:
    plans = ClusterPlan.objects.filter(fingerprint=fingerprint, cluster__snapshot__published=True)
    plan = plans.select_related("cluster__label").first()
    return with_live_figures([plan.cluster])[0] if plan else None


def cluster_runtimes(cluster: Cluster) -> list[tuple[date | None, float]]:
    """The day and the runtime of its newest whole runs."""
    whole = cluster_traces(cluster).filter(WHOLE)
    return cast(list, list(whole.values_list("started_on", "runtime_s")[:CLUSTER_SAMPLE]))


def typical_trace(cluster: Cluster) -> Trace | None:
    plans = list(cluster.plans.order_by("pk").values_list("fingerprint", flat=True)[:_TYPICAL_PLANS])
    return next(iter(_one_of_each(Trace.objects.without_tasks().filter(pooled=True), plans)), None)


def _input_gap(planned: Metadata, run: PastRun | Trace) -> float:
    size, its_size = planned.get("input_bytes"), run.metadata.get("input_bytes")
    return abs(math.log(float(size)) - math.log(float(its_size))) if size and its_size else math.inf


def _nearest_plans(query: Query) -> list[int]:
    loaded = published_models()
    if not loaded or not loaded.models.runtime:
        return []
    nearest = loaded.models.runtime.nearest_plans(query, NEIGHBOURS + 1)
    return [plan for plan in nearest if plan != query.fingerprint.plan]


def _one_of_each(traces: TraceQuerySet, plans: list[int]) -> list[Trace]:
    if not plans:
        return []
    newest = [Subquery(traces.filter(fingerprint=plan).order_by("-pk").values("pk")[:1]) for plan in plans]
    chosen = traces.filter(reduce(operator.or_, (Q(pk=pk) for pk in newest)))
    return sorted(chosen, key=lambda trace: plans.index(trace.fingerprint))
