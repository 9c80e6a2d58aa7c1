"""How long the hub takes to serve each page, with 100,000 synthetic traces stored and a snapshot published.

A page's time is that of the whole request in this process: middleware, queries, charts and template.
"""

import io
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from benchmarks.accuracy.hub import Hub  # sets Django up
from tracehub.core.claims import drain
from tracehub.demo.simulator import simulate
from tracehub.estimates.models import Cluster, Snapshot
from tracehub.traces.ingest import ingest
from tracehub.traces.listing import Cursor
from tracehub.traces.models import Trace, Upload
from tracehub.traces.uploads import accept_upload
from tracehub.workflow.types import Workflow

TRACES = 100_000
TARGET_MS = 200
_PIPELINE_SHARE = 0.02
_RUNS_AN_UPLOAD = 10_000
_REPEATS = 7
_LINE = (
    "{page:40}{median_ms:7} ms{cpu_ms:7} ms of CPU{queries:4} queries{times_a_bare_page:6} times a bare page"
)


def run(traces: int = TRACES) -> list[dict]:
    hub = Hub()
    if not Trace.objects.exists():
        pipelines = round(traces * _PIPELINE_SHARE)
        _upload(hub, "member", simulate(pipelines))
        _upload(hub, "contributor", simulate(traces - pipelines, shape="alibaba"))
    if not Snapshot.objects.exists():
        hub.refresh()
    browser = Client(headers={"Host": "localhost", "X-Forwarded-Proto": "https"})
    browser.force_login(hub.member("member").user)
    floor = _measure(partial(browser.get, "/account/"))["median_ms"]
    rows = [{"page": name, **_measure(request)} for name, request in _requests(hub, browser).items()]
    return [row | {"times_a_bare_page": round(row["median_ms"] / floor, 1)} for row in rows]


def _upload(hub: Hub, user: str, runs: Iterator[Workflow]) -> None:
    """With their task names, as from a browser, so that an estimate's page also writes a config."""
    while lines := msgspec.json.Encoder().encode_lines(islice(runs, _RUNS_AN_UPLOAD)):
        accept_upload(member=hub.member(user), files=[("runs.jsonl", io.BytesIO(lines))], task_names=True)
        drain(Upload, ingest)


def _requests(hub: Hub, browser: Client) -> dict[str, Callable[[], Any]]:
    member = hub.member("member")
    own = Trace.objects.owned_by(member).earliest("recency")
    largest = Trace.objects.latest("task_count")
    cluster = Cluster.objects.filter(snapshot__published=True).latest("size")
    typical = Trace.objects.filter(fingerprint=cluster.typical_plan).earliest("pk")
    middle = Trace.objects.order_by("runtime_s", "pk")[Trace.objects.count() // 2]
    plan = msgspec.json.encode(next(simulate(1, seed=1)))
    preview = accept_upload(
        member=member, files=[("run.json", io.BytesIO(plan))], preview=True, task_names=True
    )
    drain(Upload, ingest)
    addresses = {
        "home": "/",
        "traces": "/traces/",
        "traces, own": "/traces/?mine=true",
        "traces, by runtime": "/traces/?sort=-runtime",
        "traces, by runtime, halfway": f"/traces/?sort=runtime&after={Cursor(middle.runtime_s, middle.pk)}",
        "traces, by start": "/traces/?sort=-started",
        "traces, one workflow by size": "/traces/?workflow=nightly-sales&sort=-tasks",
        "traces, one engine": "/traces/?engine=synthetic",
        "traces, failed": "/traces/?status=failed",
        "traces, private": "/traces/?visibility=private",
        "traces, a rare size": "/traces/?min_tasks=5000",
        "traces, a range of runtimes": "/traces/?min_runtime_s=5m&max_runtime_s=6m",
        "traces, a search": "/traces/?search=variant",
        "traces, a search that finds none": "/traces/?search=nowhere",
        "trace, own": f"/traces/{own.pk}/",
        f"trace, of {largest.task_count} tasks": f"/traces/{largest.pk}/",
        "trace, typical of the largest cluster": f"/traces/{typical.pk}/",
        "enrich": f"/traces/{own.pk}/enrich/",
        "upload": "/upload/",
        "upload, preview": f"/upload/{preview.pk}/",
        "estimate, start": "/estimate/",
        "estimate, from a run, changed": f"/estimate/{own.pk}/?input_bytes=80GB",
        "estimate, in the largest cluster": f"/estimate/{typical.pk}/",
        "clusters": "/clusters/",
        "cluster, the largest": f"/clusters/{cluster.number}/",
    }
    requests: dict[str, Callable[[], Any]] = {
        name: partial(browser.get, url) for name, url in addresses.items()
    }
    requests["estimate, from a file"] = lambda: browser.post("/estimate/", {"files": io.BytesIO(plan)})
    return requests


def _measure(request: Callable[[], Any]) -> dict[str, Any]:
    with CaptureQueriesContext(connection) as captured:
        if (status := request().status_code) != 200:
            raise RuntimeError(f"A page answered {status}.")
        queries = len(captured)
    wall, cpu = [], []
    for _ in range(_REPEATS):
        started = time.perf_counter(), time.process_time()
        request()
        wall.append(1000 * (time.perf_counter() - started[0]))
        cpu.append(1000 * (time.process_time() - started[1]))
    return {
        "median_ms": round(statistics.median(wall), 1),
        "cpu_ms": round(statistics.median(cpu), 1),
        "target_ms": TARGET_MS,
        "queries": queries,
    }


if __name__ == "__main__":
    for result in run(*map(int, sys.argv[1:])):
        print(_LINE.format(**result))
