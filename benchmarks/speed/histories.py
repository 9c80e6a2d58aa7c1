"""What workflows' histories cost a worker and a reader, on synthetic runs. Times are this process's CPU time."""

import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from math import inf
from statistics import median
from typing import Any

import msgspec
from django.test import Client

from benchmarks.accuracy.hub import Hub  # sets Django up
from tests.history.nightly import job, night
from tracehub.core.claims import drain
from tracehub.demo.simulator import simulate
from tracehub.estimates.history.upkeep import keep_histories
from tracehub.estimates.models import WorkflowHistory
from tracehub.traces.ingest import ingest
from tracehub.traces.models import Upload
from tracehub.traces.uploads import accept_upload
from tracehub.workflow.limits import MAX_TASKS

TRACES = 100_000
_RUNS_AN_UPLOAD = 10_000
_REPEATS = 5


def run(traces: int = TRACES) -> Iterator[dict]:
    hub, steps = Hub(), tuple(f"WIDE:STEP_{number}x" for number in range(MAX_TASKS))
    cases: dict[str, Iterable[Any]] = {
        f"{traces:,} batch jobs": simulate(traces, shape="alibaba"),
        f"{traces:,} runs of one job": (job(number) for number in range(traces)),
        f"4 runs of {MAX_TASKS:,} tasks": (night(day, steps=steps, every={"seconds": 2}) for day in range(4)),
    }
    for number, (case, runs) in enumerate(cases.items()):
        yield {"case": case, **_measure(hub, f"user-{number}", iter(runs))}


def _measure(hub: Hub, user: str, runs: Iterator[Any]) -> dict[str, float]:
    member, ingest_s = hub.member(user), 0.0
    while lines := msgspec.json.Encoder().encode_lines(islice(runs, _RUNS_AN_UPLOAD)):
        accept_upload(member=member, files=[("runs.jsonl", io.BytesIO(lines))], task_names=True)
        ingest_s += _cpu_s(lambda: drain(Upload, ingest))
    worker_s = _cpu_s(lambda: keep_histories(inf))
    histories = WorkflowHistory.objects.filter(workspace=member.workspace_id)
    browser = Client(headers={"Host": "localhost", "X-Forwarded-Proto": "https"})
    browser.force_login(member.user)
    largest = f"/workflows/{histories.latest('run_count').pk}/"
    first_s = _cpu_s(lambda: browser.get(largest))
    keep_histories(inf)

    def page_ms(address: str) -> int:
        return round(1000 * median(_cpu_s(lambda: browser.get(address)) for _ in range(_REPEATS)))

    return {
        "workflows": histories.count(),
        "ingest_s": round(ingest_s, 1),
        "worker_s": round(worker_s, 1),
        "list_ms": max(page_ms("/workflows/"), page_ms("/workflows/?sort=waste")),
        "first_view_ms": round(1000 * first_s),
        "page_ms": page_ms(largest),
        "largest_kb": max(len(browser.get(address).content) for address in ("/workflows/", largest)) // 1000,
    }


def _cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    for result in run(*map(int, sys.argv[1:])):
        print(result, flush=True)
