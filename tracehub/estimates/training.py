"""One refresh: read the pool, train, score, publish."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from django.db import transaction
from django.utils import timezone

from encoders.parts import TrainingReport
from tracehub.core.claims import WorkFailed, advance, finish
from tracehub.core.queues import live_queues
from tracehub.estimates.clusters import save_clusters
from tracehub.estimates.foresight import score_on_new_runs
from tracehub.estimates.loading import load_models
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.snapshot import Models, train
from tracehub.estimates.models import Refresh, Snapshot
from tracehub.estimates.refreshes import LONGEST_WAIT, forget
from tracehub.estimates.snapshot_files import DamagedSnapshot, delete_files, holds_any, write_files
from tracehub.estimates.snapshots import prune, published_snapshot, switch_to
from tracehub.traces.models import PoolChange, Trace, Upload, Withdrawal, require_known_format, unpack_body
from tracehub.traces.uploads import on_their_way_to_the_pool

# A small pool trains quickly anyway, and a large change deserves a fresh start.
_WARM_START_MIN_TRACES = 20_000
_WARM_START_MAX_CHANGE = 0.03
_READING_SHARE = 0.1
_ROWS_AT_A_TIME = 1000
_UPLOADS_PAUSE_S = 0.25


def run_refresh(refresh: Refresh) -> None:
    if refresh.requested_by_id:
        _wait_for_uploads(refresh)
    started = time.monotonic()
    advance(refresh, started_at=timezone.now(), stage="Reading traces", progress=0)
    changes = dict(PoolChange.objects.values_list("pk", "traces"))
    withdrawals = dict(Withdrawal.objects.values_list("pk", "trace_id"))
    pool = _Pool(refresh)
    previous = published_snapshot()
    current = _models_of(previous) if previous and not holds_any(previous, withdrawals.values()) else None
    drift = sum(changes.values()) + (previous.changes_since_scratch if previous else 0)
    foresight = score_on_new_runs(previous, current) if previous and current else {}
    warm = bool(current and previous and _may_start_from(previous, pool, drift))

    models, reports = train(
        pool.runs(),
        current=current,
        warm_start=warm,
        progress=lambda stage, done: pool.report(stage, _READING_SHARE + (1 - _READING_SHARE) * done),
    )

    snapshot = None
    if pool.engines:
        snapshot = _describe(pool, reports)
        snapshot.training_s = time.monotonic() - started
        snapshot.changes_since_scratch = drift if warm else 0
        snapshot.foresight = foresight
        write_files(snapshot, models.to_parts(), bytes(pool.ids), started_from=previous if warm else None)
        if _models_of(snapshot) is None:
            delete_files(snapshot)
            raise WorkFailed("The new models could not be loaded; the log has the place.")
    clusters = models.runtime.clusters() if models.runtime else []
    # Where the published snapshot must go, even a worse one takes its place.
    must_replace = previous is not None and current is None
    with transaction.atomic():
        advance(refresh, stage="Done", progress=1)
        message = "There is no shared trace to learn from."
        if snapshot:
            snapshot.save()
            save_clusters(snapshot, clusters)
            message = f"{snapshot} was not published: {snapshot.objection}"
            if must_replace or not snapshot.objection:
                switch_to(snapshot)
                message = f"{snapshot} is published. It learned from {snapshot.trace_count:,} traces."
        prune(withdrawals.values(), keep=snapshot)
        forget(PoolChange, list(changes))
        forget(Withdrawal, list(withdrawals))
        finish(refresh, snapshot=snapshot, message=message)


def _wait_for_uploads(refresh: Refresh) -> None:
    """Whoever uploads and then asks for a refresh means it to learn from that upload."""
    now = timezone.now()
    earlier = on_their_way_to_the_pool().filter(created_at__lte=now)
    while earlier.exists() and Upload.queue in live_queues() and timezone.now() < now + LONGEST_WAIT:
        advance(refresh, stage="Waiting for uploads")
        time.sleep(_UPLOADS_PAUSE_S)


class _Pool:
    """Streams the shared traces, and remembers which they were."""

    def __init__(self, refresh: Refresh) -> None:
        self.traces = Trace.objects.filter(pooled=True)
        self.size = self.traces.count()
        self.ids = bytearray()
        self.engines: Counter[str] = Counter()
        self._refresh = refresh
        self._reported = 0.0

    def runs(self) -> Iterator[TrainingRun]:
        rows = self.traces.order_by("pk").values_list(
            "pk", "contributor_id", "workspace_id", "metadata", "body", "format_version"
        )
        page = list(rows[:_ROWS_AT_A_TIME])
        while page:
            for pk, account, workspace, metadata, body, version in page:
                require_known_format(version)
                workflow = unpack_body(body)
                workflow.metadata = metadata
                self.ids += pk.bytes
                self.engines[workflow.engine] += 1
                yield TrainingRun(workflow, account, workspace)
            self.report("Reading traces", _READING_SHARE * min(1, self.engines.total() / max(1, self.size)))
            page = list(rows.filter(pk__gt=page[-1][0])[:_ROWS_AT_A_TIME])

    def report(self, stage: str, progress: float) -> None:
        """Also raises `ClaimLost` if the refresh was called off."""
        if stage != self._refresh.stage or time.monotonic() - self._reported > 1:
            self._reported = time.monotonic()
            advance(self._refresh, stage=stage, progress=progress)


def _models_of(snapshot: Snapshot) -> Models | None:
    try:
        return load_models(snapshot)
    except DamagedSnapshot:
        return None


def _may_start_from(previous: Snapshot, pool: _Pool, drift: int) -> bool:
    return (
        pool.size >= _WARM_START_MIN_TRACES
        and max(drift, pool.size - previous.trace_count) <= _WARM_START_MAX_CHANGE * pool.size
        and not pool.traces.exclude(engine__in=previous.engines).exists()
    )


def _describe(pool: _Pool, reports: Mapping[str, TrainingReport]) -> Snapshot:
    return Snapshot(
        trace_count=pool.engines.total(),
        engines=dict(pool.engines.most_common()),
        reports={name: asdict(report) for name, report in reports.items()},
        objection=" ".join(report.objection for report in reports.values() if report.objection),
    )
