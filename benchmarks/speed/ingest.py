"""`tracehub upload` of synthetic Alibaba jobs into PostgreSQL, beside a plain serializer; then the lists.

`TRACEHUB_BENCHMARK_DIR` keeps the input between runs, and `python -m benchmarks.speed.ingest JOBS` makes it ahead.
"""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psycopg

from benchmarks.speed import listing
from benchmarks.speed.bench import Bench, production_bench
from benchmarks.speed.latency import documents
from tracehub.demo.batch_jobs import batch_jobs, batch_task_rows
from tracehub.demo.simulator import simulate
from tracehub.workflow.types import Requested, Workflow

_PLAIN_JOBS = 3_000
_JOBS_A_REQUEST = 500
_JOBS_A_SEED = 100_000
_NEW_PLANS = 0.65  # small plans coincide, and among millions of jobs a third must still be distinct
_LAST_TENTH = """
    SELECT (sum(accepted) / extract(epoch FROM max(finished_at) - min(previous)))::float
    FROM (
        SELECT accepted, finished_at, lag(finished_at) OVER by_end AS previous, cume_dist() OVER by_end AS share
        FROM traces_upload WINDOW by_end AS (ORDER BY finished_at)
    ) AS uploads
    WHERE share > 0.9
"""
_COMMONEST = "SELECT fingerprint, count(*) FROM traces_trace GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
_SIZES = """
    SELECT count(*), count(DISTINCT fingerprint), pg_table_size('traces_trace'), pg_indexes_size('traces_trace')
    FROM traces_trace
"""


def run(jobs: int = 200_000) -> Iterator[dict]:
    # As the sizing guide says: 1 GB of buffers for each million traces.
    settings = (f"shared_buffers={max(512, jobs // 1000)}MB", "max_wal_size=16GB", "checkpoint_timeout=15min")
    with tempfile.TemporaryDirectory() as scratch:
        table = _table_of(jobs, Path(os.environ.get("TRACEHUB_BENCHMARK_DIR", scratch)))
        with (
            production_bench(*settings) as bench,
            bench.database() as database,
        ):
            plain = _plain_rate(bench)
            few = bench.write_jobs("few", batch_jobs(jobs // 20, 0, 1, _NEW_PLANS))
            yield _upload(bench, few, jobs // 20, plain)
            result = _upload(bench, table, jobs, plain)
            yield result | {"last_tenth_jobs_per_s": next(database.execute(_LAST_TENTH))[0]}
            visitor = listing.add_a_visitor(bench)
            bench.wait_until_idle()
            # What autovacuum does by itself, in a while.
            database.execute("VACUUM ANALYZE traces_trace")
            traces, plans, rows, indexes = next(database.execute(_SIZES))
            yield {
                "name": f"The database, with {traces:,} traces",
                "distinct_plans": plans / traces,
                "row_bytes_a_trace": rows // traces,
                "index_bytes_a_trace": indexes // traces,
            }
            yield _commonest_plan(bench, database)
            yield from listing.measure({"owner": bench.user, "visitor": visitor})


def _commonest_plan(bench: Bench, database: psycopg.Connection) -> dict:
    """Its first estimate after a change ranks all its runs, to find the newest."""
    [(plan, runs)] = database.execute(_COMMONEST)
    [(body,)] = database.execute("SELECT body FROM traces_trace WHERE fingerprint = %s LIMIT 1", [plan])
    [document], caller = documents([msgspec.msgpack.decode(body, type=Workflow)]), bench.connect()
    first, again = (caller.hub("/api/v1/estimates/", document) for _ in range(2))
    return {
        "name": f"An estimate for the commonest plan, of {runs:,} runs",
        "first_ms": first,
        "again_ms": again,
    }


def _upload(bench: Bench, table: Path, jobs: int, plain: float) -> dict:
    with bench.sampling("ingest") as worker:
        timed = bench.tracehub("upload", table, "--wait")
    return {
        "name": f"`tracehub upload`, {jobs:,} jobs",
        "seconds": timed.seconds,
        "jobs_per_s": jobs / timed.seconds,
        "plain_jobs_per_s": plain,
        "times_plain": jobs / timed.seconds / plain,
        "command_mb": timed.peak_mb,
        "worker_mb": worker.peak_mb,
    }


def _table_of(jobs: int, folder: Path) -> Path:
    table = folder / f"batch_task_{jobs}.csv"
    if not table.exists():
        folder.mkdir(parents=True, exist_ok=True)
        sizes = [min(_JOBS_A_SEED, jobs - start) for start in range(0, jobs, _JOBS_A_SEED)]
        draft = table.with_suffix(".draft")
        with multiprocessing.Pool() as pool, draft.open("w") as file:
            file.writelines(pool.imap(_rows, enumerate(sizes, 1)))
        draft.rename(table)
    return table


def _rows(part: tuple[int, int]) -> str:
    seed, jobs = part
    return "".join(row for job in batch_jobs(jobs, seed, 1, _NEW_PLANS) for row in batch_task_rows(job))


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


if __name__ == "__main__":
    print(_table_of(int(sys.argv[1]), Path(os.environ["TRACEHUB_BENCHMARK_DIR"])))
