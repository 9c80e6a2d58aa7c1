"""`tracehub upload` of synthetic Alibaba jobs into PostgreSQL, beside a plain serializer; then the lists."""

import json
import statistics
from collections.abc import Iterator

from benchmarks.speed.bench import Bench, production_bench
from tracehub.demo.simulator import simulate
from tracehub.workflow.types import Requested

_PLAIN_JOBS = 3_000
_JOBS_A_REQUEST = 500
_FILTERS = (
    "",
    "mine=true",
    "engine=alibaba",
    "min_tasks=40",
    "min_runtime_s=3000",
    "status=failed",
    "workflow=none",
)


def run(jobs: int = 200_000) -> Iterator[dict]:
    with production_bench() as bench:
        plain = _plain_rate(bench)
        for seed, size in enumerate((jobs // 20, jobs)):
            table = bench.write_jobs(str(size), simulate(size, seed, shape="alibaba"))
            with bench.sampling("ingest") as worker:
                timed = bench.tracehub("upload", table, "--wait")
            yield {
                "name": f"`tracehub upload`, {size:,} jobs",
                "jobs_per_s": size / timed.seconds,
                "plain_jobs_per_s": plain,
                "times_plain": size / timed.seconds / plain,
                "command_mb": timed.peak_mb,
                "worker_mb": worker.peak_mb,
            }
        yield from _listing(bench)


def _plain_rate(bench: Bench) -> float:
    """Its jobs are read beforehand, and neither checked as DAGs nor anonymized."""
    jobs, caller, milliseconds = list(simulate(_PLAIN_JOBS, seed=9, shape="alibaba")), bench.connect(), 0.0
    for start in range(0, len(jobs), _JOBS_A_REQUEST):
        rows = [
            {"job": job.run_id, "name": task.id, "parents": task.parents, "instances": task.instances}
            | {"cpu_cores": request.cpu_cores, "memory": request.memory, "runtime_s": task.runtime_s}
            for job in jobs[start : start + _JOBS_A_REQUEST]
            for task in job.tasks
            for request in [task.requested or Requested()]
        ]
        milliseconds += caller.plain(rows)
    return 1000 * len(jobs) / milliseconds


def _listing(bench: Bench) -> Iterator[dict]:
    caller = bench.connect()
    for filters in _FILTERS:
        route, times = f"/api/v1/traces/?{filters}", []
        for _ in range(9):
            times.append(caller.hub(route))
            route = json.loads(caller.last_body)["next"] or route
        yield {"name": f"Paging through /api/v1/traces/?{filters}", "median_ms": statistics.median(times)}
