"""One refresh: read the pool, train, score, publish."""

import contextlib
import logging
import time
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict

from django.db import transaction
from django.utils import timezone

from encoders.device import device_name, device_warning
from tracehub.core.claims import WorkFailed, advance, finish
from tracehub.core.queues import live_queues
from tracehub.estimates.clusters import save_clusters
from tracehub.estimates.forgetting import take_withdrawals
from tracehub.estimates.learned.models import Models
from tracehub.estimates.learned.plans import PackedPlans
from tracehub.estimates.loading import load_models
from tracehub.estimates.models import Refresh, Snapshot
from tracehub.estimates.refreshes import LONGEST_WAIT, forget
from tracehub.estimates.snapshot_files import (
    DamagedSnapshot,
    delete_files,
    holds_any,
    read_plans,
    trace_ids_of,
    write_files,
)
from tracehub.estimates.snapshots import prune, published_snapshot, switch_to
from tracehub.estimates.training.fit import train
from tracehub.estimates.training.online_evaluation import score_on_new_runs
from tracehub.estimates.training.report import Progress, TrainingReport
from tracehub.estimates.training.shared_traces import SharedTraces
from tracehub.traces.listing import pool_by_engine
from tracehub.traces.models import PoolChange, Upload, Withdrawal
from tracehub.traces.uploads import on_their_way_to_the_pool

logger = logging.getLogger(__name__)

# A small pool trains quickly anyway, and a large change deserves a fresh start.
_WARM_START_MIN_TRACES = 5_000
_WARM_START_MAX_CHANGE = 0.03
_WARM_START_MAX_ENGINE_GROWTH = 2
_READING_SHARE = 0.1
_UPLOADS_PAUSE_S = 0.25


def run_refresh(refresh: Refresh) -> None:
    if refresh.requested_by_id:
        _wait_for_uploads(refresh)
    started = time.monotonic()
    advance(refresh, started_at=timezone.now(), stage="Reading traces", progress=0)
    changes = dict(PoolChange.objects.values_list("pk", "traces"))
    withdrawals = take_withdrawals(refresh)
    sizes = pool_by_engine()
    previous = published_snapshot()
    current = _models_of(previous) if previous and not holds_any(previous, withdrawals.values()) else None
    if previous and previous.pinned and current:
        _forget_alone(refresh, previous, withdrawals)
        return
    only = _pinned_traces(previous)
    drift = sum(changes.values()) + (previous.changes_since_scratch if previous else 0)
    online_metrics = score_on_new_runs(previous, current) if previous and current else {}
    start = previous if current and previous and _may_start_from(previous, sizes, drift) else None

    pool, packed = SharedTraces(only), PackedPlans(read_plans(start) if start else None)
    report, expected = _reporter(refresh), max(1, sizes.total())
    models, reports = train(
        pool.runs(lambda read: report("Reading traces", _READING_SHARE * min(1, read / expected))),
        packed=packed,
        current=current,
        warm_start=start is not None,
        progress=lambda stage, done: report(stage, _READING_SHARE + (1 - _READING_SHARE) * done),
    )

    snapshot = None
    if pool.engines:
        snapshot = _describe(pool.engines, reports)
        snapshot.training_s = time.monotonic() - started
        snapshot.changes_since_scratch = drift if start else 0
        snapshot.online_metrics = online_metrics
        write_files(
            snapshot,
            models.state_dicts(),
            trace_ids=bytes(pool.ids),
            plans=packed.state_dict(),
            started_from=start,
        )
        if _models_of(snapshot) is None:
            delete_files(snapshot)
            raise WorkFailed("The new models could not be loaded; the log has the place.")
    clusters = models.runtime.clusters() if models.runtime else []
    # Where the published snapshot must go, even a worse one takes its place.
    must_replace = previous is not None and current is None
    with transaction.atomic():
        advance(refresh, stage="Done", progress=1)
        # Staff may have rolled back meanwhile.
        pinned = Snapshot.objects.filter(pinned=True).first()
        is_held = pinned is not None and only is None and not holds_any(pinned, withdrawals.values())
        if snapshot:
            if is_held:
                snapshot.objection = "Staff rolled back while it was trained."
            snapshot.save()
            save_clusters(snapshot, clusters)
            if not is_held and (must_replace or pinned or not snapshot.objection):
                switch_to(snapshot, pinned=pinned is not None and only is not None)
        prune(withdrawals.values(), keep=snapshot)
        forget(PoolChange, list(changes) if only is None else [])
        forget(Withdrawal, list(withdrawals))
        _conclude(refresh, snapshot)


def _pinned_traces(published: Snapshot | None) -> set[bytes] | None:
    """A snapshot that staff rolled back to is replaced from its own traces, so what they undid stays out."""
    with contextlib.suppress(DamagedSnapshot):
        return trace_ids_of(published) if published and published.pinned else None
    return None


@transaction.atomic
def _forget_alone(refresh: Refresh, pinned: Snapshot, withdrawals: Mapping[int, uuid.UUID]) -> None:
    advance(refresh, stage="Done", progress=1)
    prune(withdrawals.values(), keep=pinned)
    forget(Withdrawal, list(withdrawals))
    finish(refresh, message=f"{pinned} goes on answering, as staff rolled back to it.")


def _conclude(refresh: Refresh, snapshot: Snapshot | None) -> None:
    published = published_snapshot()
    if not snapshot:
        message = "There is no shared trace to learn from."
    elif published == snapshot:
        message = f"{snapshot} is published. It learned from {snapshot.trace_count:,} traces."
        if snapshot.objection:
            message += f" It scores worse, but the one before it had to go. {snapshot.objection}"
    elif published:
        message = f"{snapshot} was not published: {snapshot.objection} {published} goes on answering."
    else:
        message = (
            f"{snapshot} was not published: {snapshot.objection} With no snapshot, estimates come from matching "
            "runs alone, and have no cluster or class. Refresh when there are more traces, or publish it all "
            "the same under Snapshots in the admin."
        )
    if snapshot and snapshot.device_warning:
        logger.warning("%s: %s", snapshot, snapshot.device_warning)
        message += f" {snapshot.device_warning}"
    finish(refresh, snapshot=snapshot, message=message)


def _wait_for_uploads(refresh: Refresh) -> None:
    """Whoever uploads and then asks for a refresh means it to learn from that upload."""
    now = timezone.now()
    earlier = on_their_way_to_the_pool().filter(created_at__lte=now)
    while earlier.exists() and Upload.queue in live_queues() and timezone.now() < now + LONGEST_WAIT:
        advance(refresh, stage="Waiting for uploads")
        time.sleep(_UPLOADS_PAUSE_S)


def _reporter(refresh: Refresh) -> Progress:
    """It saves each new stage, and otherwise once a second. It raises `ClaimLost` if the refresh was called off."""
    reported = 0.0

    def report(stage: str, progress: float) -> None:
        nonlocal reported
        if stage != refresh.stage or time.monotonic() - reported > 1:
            reported = time.monotonic()
            advance(refresh, stage=stage, progress=progress)

    return report


def _models_of(snapshot: Snapshot) -> Models | None:
    try:
        return load_models(snapshot)
    except DamagedSnapshot:
        return None


def _may_start_from(previous: Snapshot, sizes: Counter[str], drift: int) -> bool:
    total = sizes.total()
    return (
        total >= _WARM_START_MIN_TRACES
        and max(drift, total - previous.trace_count) <= _WARM_START_MAX_CHANGE * total
        and all(
            size <= _WARM_START_MAX_ENGINE_GROWTH * previous.engines.get(engine, 0)
            for engine, size in sizes.items()
        )
    )


def _describe(engines: Counter[str], reports: Mapping[str, TrainingReport]) -> Snapshot:
    return Snapshot(
        trace_count=engines.total(),
        engines=dict(engines.most_common()),
        device=device_name(),
        device_warning=device_warning(),
        reports={name: asdict(report) for name, report in reports.items()},
        objection=" ".join(report.objection for report in reports.values() if report.objection),
    )
