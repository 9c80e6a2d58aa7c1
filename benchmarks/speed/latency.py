"""One estimate over HTTP, asked in turn with the reference's bare endpoint."""

import statistics
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait

import msgspec

from benchmarks.speed.bench import Bench, p99
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Workflow

_ESTIMATES = "/api/v1/estimates/"
_MOST_PLANS = 1000


def documents(workflows: Iterable[Workflow]) -> list[bytes]:
    return [msgspec.json.encode(as_plan(workflow)) for workflow in workflows]


def at_rest(name: str, bench: Bench, plans: list[bytes]) -> dict:
    """The last plan only warms the hub up."""
    caller = bench.connect()
    caller.hub(_ESTIMATES, plans[-1])
    bench.wait_until_idle()
    with bench.sampling("gunicorn") as web:
        pairs = [(caller.plain(), caller.hub(_ESTIMATES, plan)) for plan in plans[:-1][:_MOST_PLANS]]
    bare, estimates = map(list, zip(*pairs, strict=True))
    return {
        "name": f"One estimate over HTTP, {name}",
        "requests": len(estimates),
        "median_ms": statistics.median(estimates),
        "p99_ms": p99(estimates),
        "bare_endpoint_ms": statistics.median(bare),
        "times_bare": statistics.median(estimates) / statistics.median(bare),
        "web_mb": web.peak_mb,
    }


def under_load(name: str, bench: Bench, plans: list[bytes], load: Callable[[], object]) -> dict:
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
