"""/metrics, for Prometheus. Anyone may ask, so only a staff token gets figures that a private trace can move."""

import contextlib
import math
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Count, Min, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from tracehub.accounts.access import BearerAuthentication
from tracehub.accounts.models import Scope
from tracehub.core.errors import PASSING
from tracehub.core.models import Work
from tracehub.core.queues import QUEUES, live_queues
from tracehub.estimates.models import EstimateBatch, Refresh, Snapshot
from tracehub.server.latencies import BOUNDS_S, estimate_latencies
from tracehub.traces.models import Upload, Visibility


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    return HttpResponse(generate_latest(_Hub(request)), content_type=CONTENT_TYPE_LATEST)


class _Hub(Collector):
    def __init__(self, request: HttpRequest) -> None:
        self._request = request

    def collect(self) -> list[Metric]:
        try:
            stored = [*_queues(_is_from_staff(self._request)), *_models()]
        except PASSING:
            stored = []
        return [_gauge("database_up", "Whether the database answers.", bool(stored)), *stored, _latency()]


def _is_from_staff(request: HttpRequest) -> bool:
    with contextlib.suppress(AuthenticationFailed):
        if found := BearerAuthentication().authenticate(Request(request)):
            user, token = found
            return user.may_administer and Scope.ADMIN in token.scopes
    return False


def _queues(for_staff: bool) -> Iterator[Metric]:
    uploads = Upload.objects.all()
    if not for_staff:
        uploads = uploads.filter(visibility=Visibility.SHARED, preview=False)
    work: list[QuerySet] = [uploads, EstimateBatch.objects.all(), Refresh.objects.all()]
    owed = {
        rows.model.queue: rows.filter(status__in=[*Work.OPEN, *[Work.Status.FAILED] * for_staff]).aggregate(
            oldest=Min("created_at", filter=Q(status__in=Work.OPEN)),
            open=Count("pk", filter=Q(status__in=Work.OPEN)),
            failed=Count("pk", filter=Q(status=Work.Status.FAILED)),
        )
        for rows in work
    }
    live = live_queues()
    figures = {
        "worker_up": ("Whether a worker was heard from lately.", lambda queue: queue in live),
        "queue_age_seconds": (
            "Age of the oldest unfinished work.",
            lambda queue: _age(owed[queue]["oldest"]),
        ),
    }
    if for_staff:
        figures["queue_length"] = ("Unfinished work.", lambda queue: owed[queue]["open"])
        figures["failed_work"] = ("Failed work that is still on record.", lambda queue: owed[queue]["failed"])
    for name, (meaning, figure) in figures.items():
        family = GaugeMetricFamily(f"tracehub_{name}", meaning, labels=["queue"])
        for queue in QUEUES:
            family.add_metric([queue], figure(queue))
        yield family


def _models() -> Iterator[Metric]:
    snapshots = Snapshot.objects.defer("reports", "digests").order_by("-version")
    published, newest = snapshots.filter(published=True).first(), snapshots.first()
    yield _gauge("model_version", "The published snapshot.", published.version if published else None)
    yield _gauge(
        "model_age_seconds", "Since it was trained.", _age(published.created_at) if published else None
    )
    yield _gauge(
        "refresh_duration_seconds", "Of the last refresh that trained.", newest.training_s if newest else None
    )
    online_metrics = newest.online_metrics if newest else {}
    for name, meaning in {
        "scored": "Shared runs that came after a snapshot, on which the next refresh scored it.",
        "error_ratio": "The median relative error of its p50 on them.",
        "coverage_ratio": "The share of them between its p10 and p90.",
    }.items():
        yield _gauge(f"new_runs_{name}", meaning, online_metrics.get(name))


def _latency() -> Metric:
    counts, seconds = estimate_latencies.totals()
    return HistogramMetricFamily(
        "tracehub_estimate_latency_seconds",
        "Time that this web server took to answer one plan.",
        buckets=list(zip(map(floatToGoString, BOUNDS_S), counts, strict=True)),
        sum_value=seconds,
    )


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"tracehub_{name}", meaning, math.nan if value is None else value)


def _age(moment: datetime | None) -> float:
    return (timezone.now() - moment).total_seconds() if moment else 0
