"""Staff's say in the models: which snapshot answers, and what its clusters are called."""

from django.db import transaction

from tracehub.accounts import audit
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User
from tracehub.estimates import clusters, snapshots
from tracehub.estimates.models import Cluster, Snapshot


def publish(*, actor: User, snapshot: Snapshot) -> None:
    """Publishing an earlier snapshot rolls back, until staff refresh or publish a later one."""
    # Not in a transaction: damage that the attempt finds must stay on record.
    before = snapshots.published_snapshot()
    rolls_back = before is not None and before.pk > snapshot.pk
    try:
        snapshots.publish(snapshot, pinned=rolls_back or snapshot.pinned)
    except snapshots.NotPublishable as cause:
        raise Refused(str(cause)) from None
    audit.record(actor, "roll back" if rolls_back else "publish", snapshot)


@transaction.atomic
def label(*, actor: User, cluster: Cluster, text: str) -> None:
    """An empty `text` removes the label."""
    clusters.label_cluster(cluster, text)
    target = f"Cluster {cluster.number} of snapshot {cluster.snapshot_id}"
    audit.record(actor, "label", f"{target}: {text.strip() or 'no label'}")
