"""A snapshot's clusters in the database, and the labels that pass from one snapshot to the next."""

from collections import Counter
from collections.abc import Sequence

from django.db import transaction

from tracehub.estimates.methods.clusters import ClusterSummary
from tracehub.estimates.models import Cluster, ClusterLabel, ClusterPlan, Snapshot

_PLANS_IN_A_LABEL = 200


def save_clusters(snapshot: Snapshot, summaries: Sequence[ClusterSummary]) -> None:
    clusters = Cluster.objects.bulk_create(
        [_row(snapshot, summary) for summary in summaries], batch_size=2000
    )
    plans = [
        ClusterPlan(cluster_id=cluster.pk, fingerprint=plan)
        for cluster, summary in zip(clusters, summaries, strict=True)
        for plan in summary.plans
    ]
    ClusterPlan.objects.bulk_create(plans, batch_size=5000)
    for label in ClusterLabel.objects.order_by("pk"):
        _attach(label, snapshot)


@transaction.atomic
def label_cluster(cluster: Cluster, text: str) -> None:
    """An empty `text` removes the label."""
    if cluster.label:
        cluster.label.delete()
    if text := text.strip():
        plans = list(cluster.plans.order_by("pk").values_list("fingerprint", flat=True)[:_PLANS_IN_A_LABEL])
        label = ClusterLabel.objects.create(text=text, plans=plans)
        for snapshot in Snapshot.objects.only("pk"):
            _attach(label, snapshot)
    cluster.refresh_from_db()


def _attach(label: ClusterLabel, snapshot: Snapshot) -> None:
    holders = ClusterPlan.objects.filter(fingerprint__in=label.plans, cluster__snapshot=snapshot).order_by(
        "pk"
    )
    for cluster_id, _ in Counter(holders.values_list("cluster_id", flat=True)).most_common(1):
        Cluster.objects.filter(pk=cluster_id).update(label=label)


def _row(snapshot: Snapshot, summary: ClusterSummary) -> Cluster:
    runtime = summary.runtime_s
    return Cluster(
        snapshot=snapshot,
        number=summary.id,
        engine=summary.engine,
        memory_unit=summary.memory_unit,
        size=summary.size,
        plan_count=len(summary.plans),
        typical_plan=summary.plans[0],
        p10_runtime_s=runtime.p10 if runtime else None,
        median_runtime_s=runtime.p50 if runtime else None,
        p90_runtime_s=runtime.p90 if runtime else None,
        x=summary.x,
        y=summary.y,
    )
