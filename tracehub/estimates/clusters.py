"""A snapshot's clusters in the database, and the labels that pass from one snapshot to the next."""

from collections import Counter
from collections.abc import Sequence

from django.db import transaction

from tracehub.core.bulk import insert_rows
from tracehub.estimates.methods.clusters import ClusterSummary
from tracehub.estimates.models import Cluster, ClusterLabel, ClusterPlan, Snapshot

_PLANS_IN_A_LABEL = 200


def save_clusters(snapshot: Snapshot, summaries: Sequence[ClusterSummary]) -> None:
    if not (rows := [_row(snapshot, summary) for summary in summaries]):
        return
    insert_rows(Cluster, list(rows[0]), [list(row.values()) for row in rows])
    ids = dict(snapshot.clusters.values_list("number", "pk"))
    plans = ((ids[summary.id], plan) for summary in summaries for plan in summary.plans)
    insert_rows(ClusterPlan, ["cluster_id", "fingerprint"], plans)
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


def _row(snapshot: Snapshot, summary: ClusterSummary) -> dict[str, object]:
    runtime = summary.runtime_s
    return {
        "snapshot_id": snapshot.pk,
        "number": summary.id,
        "engine": summary.engine,
        "memory_unit": summary.memory_unit,
        "size": summary.size,
        "plan_count": len(summary.plans),
        "typical_plan": summary.plans[0],
        "p10_runtime_s": runtime.p10 if runtime else None,
        "median_runtime_s": runtime.p50 if runtime else None,
        "p90_runtime_s": runtime.p90 if runtime else None,
        "x": summary.x,
        "y": summary.y,
    }
