"""Refreshes and answers as a hub grows to the size of the Trace-EC paper's data, on synthetic jobs."""

import itertools
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import msgspec

from benchmarks.speed.bench import Bench, Timed, p99, production_bench
from tracehub.demo.simulator import simulate
from tracehub.workflow.outcomes import as_plan

PAPER_JOBS = 232_809
_ESTIMATES = "/api/v1/estimates/"
_BATCH_PLANS = 20_000


def run(jobs: int = PAPER_JOBS) -> Iterator[dict]:
    history = simulate(jobs + jobs // 100, seed=1, shape="alibaba", min_tasks=10)
    others = simulate(20_000, seed=2, shape="alibaba", min_tasks=10)
    unseen = [msgspec.json.encode(as_plan(job)) for job in others if len(job.tasks) == 15]
    with production_bench() as bench:
        stored = 0
        for size in (jobs // 10, jobs):
            table = bench.write_jobs(str(size), itertools.islice(history, size - stored))
            if stored:
                yield _under_load(
                    "an upload", bench, unseen, lambda table=table: bench.tracehub("upload", table, "--wait")
                )
            else:
                bench.tracehub("upload", table, "--wait")
            stored = size
            if size < jobs:
                yield _refresh_figures(f"Refresh, {size:,} jobs", _refresh(bench))
            else:
                refresh: list[Timed] = []
                yield _under_load(
                    "a refresh", bench, unseen, lambda into=refresh: into.append(_refresh(bench))
                )
                yield _refresh_figures(f"Refresh, {size:,} jobs", refresh[0])
            yield _latency(bench, unseen, size)
        for name, least_tasks in (("like the real sample", 1), ("of 10 tasks or more", 10)):
            plans = simulate(_BATCH_PLANS, seed=3, shape="alibaba", min_tasks=least_tasks)
            timed = bench.tracehub("estimate", bench.write_jobs(name, plans), "--json")
            yield {
                "name": f"`tracehub estimate`, {_BATCH_PLANS:,} plans {name}",
                "plans_per_s": _BATCH_PLANS / timed.seconds,
            }
        bench.tracehub("upload", bench.write_jobs("more", history), "--wait")
        yield _refresh_figures("Refresh after 1% more", _refresh(bench))


def _refresh(bench: Bench) -> Timed:
    with bench.sampling("train_snapshot") as timed:
        bench.tracehub("refresh", "--wait")
    return timed


def _refresh_figures(name: str, timed: Timed) -> dict:
    return {"name": name, "seconds": timed.seconds, "peak_mb": timed.peak_mb}


def _latency(bench: Bench, plans: list[bytes], size: int) -> dict:
    caller = bench.connect()
    caller.hub(_ESTIMATES, plans[-1])
    bench.wait_until_idle()
    with bench.sampling("gunicorn") as web:
        pairs = [(caller.plain(), caller.hub(_ESTIMATES, plan)) for plan in plans[:1000]]
    bare, estimates = map(list, zip(*pairs, strict=True))
    return {
        "name": f"One estimate over HTTP, {size:,} traces",
        "median_ms": statistics.median(estimates),
        "p99_ms": p99(estimates),
        "bare_endpoint_ms": statistics.median(bare),
        "times_bare": statistics.median(estimates) / statistics.median(bare),
        "web_mb": web.peak_mb,
    }


def _under_load(name: str, bench: Bench, plans: list[bytes], load: Callable[[], object]) -> dict:
    """Ten estimates a second, for as long as the load lasts. An error ends the benchmark."""
    with ThreadPoolExecutor(1) as pool:
        loading, caller, times = pool.submit(load), bench.connect(), []
        while not wait([loading], timeout=0.1).done:
            times.append(caller.hub(_ESTIMATES, plans[len(times) % len(plans)]))
        loading.result()
    return {
        "name": f"Estimates during {name}",
        "requests": len(times),
        "p99_ms": p99(times),
        "slowest_ms": max(times),
    }
