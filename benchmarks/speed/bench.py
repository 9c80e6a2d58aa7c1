"""A hub on its own PostgreSQL and Redis, and the means to time it."""

import contextlib
import http.client
import json
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg

from tests.faults.servers import Postgres, Redis
from tests.running_hub import TRACEHUB, RunningHub, wait_for
from tracehub.demo.batch_jobs import batch_task_rows
from tracehub.workflow.types import Workflow


@dataclass
class Timed:
    seconds: float = 0
    peak_mb: float = 0


class Bench:
    def __init__(self, hub: RunningHub) -> None:
        self.hub = hub
        hub.manage("migrate", "--run-syncdb")
        self.user = hub.create_user(staff=True)
        self.plain_token = hub.manage("drf_create_token", self.user.name).split()[2]

    def tracehub(self, *arguments: object) -> Timed:
        """Runs the command, and samples its memory."""
        command = [TRACEHUB, *map(str, arguments)]
        with tempfile.TemporaryFile() as errors:
            with sampled(lambda: psutil.Process().children(), str(arguments[0])) as timed:
                done = subprocess.run(
                    command, env=self.user.environment, stdout=subprocess.DEVNULL, stderr=errors
                )
            errors.seek(0)
            if done.returncode:
                raise RuntimeError(errors.read().decode()[-2000:])
        return timed

    def refresh(self, name: str) -> dict:
        with self.sampling("train_snapshot") as timed:
            self.tracehub("refresh", "--wait")
        return {"name": f"Refresh, {name}", "seconds": timed.seconds, "peak_mb": timed.peak_mb}

    def estimate_all(self, name: str, path: Path, plans: int) -> dict:
        seconds = self.tracehub("estimate", path, "--json", "--plan-only").seconds
        return {"name": f"`tracehub estimate`, {plans:,} {name}", "plans_per_s": plans / seconds}

    def database(self) -> psycopg.Connection:
        return psycopg.connect(self.hub.environment["DATABASE_URL"], autocommit=True)

    def sampling(self, word: str) -> contextlib.AbstractContextManager[Timed]:
        """Of the hub's process that has `word` in its command."""
        return sampled(lambda: psutil.Process(self.hub.process.pid).children(recursive=True), word)

    def wait_until_idle(self) -> None:
        """Workers inspect new traces after they are stored."""
        self.wait_until_empty("curation_inspection")

    def wait_until_empty(self, rows: str) -> None:
        with self.database() as database:
            wait_for(lambda: not database.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchone(), 3600)

    def connect(self) -> "Caller":
        return Caller(self)

    def write_jobs(self, name: str, jobs: Iterable[Workflow]) -> Path:
        path = self.hub.folder / name / "batch_task.csv"
        path.parent.mkdir()
        with path.open("w") as table:
            for job in jobs:
                table.writelines(batch_task_rows(job))
        return path


class Caller:
    """One kept-alive connection through the standard library, whose own share of a request is small."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._connection = http.client.HTTPConnection("127.0.0.1", bench.hub.port, timeout=600)

    def hub(self, route: str, body: bytes | None = None) -> float:
        return self._milliseconds(route, body, f"Bearer {self._bench.user.token}")

    def plain(self, rows: list[dict] | None = None) -> float:
        body = json.dumps(rows).encode() if rows else None
        return self._milliseconds("/plain/", body, f"Token {self._bench.plain_token}")

    def _milliseconds(self, route: str, body: bytes | None, authorization: str) -> float:
        headers = {"Authorization": authorization, "Content-Type": "application/json"}
        started = time.perf_counter()
        self._connection.request("POST" if body else "GET", route, body, headers)
        response = self._connection.getresponse()
        self.last_body = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{route} answered {response.status}: {self.last_body[:200]!r}")
        return 1000 * (time.perf_counter() - started)


@contextlib.contextmanager
def production_bench(*postgres_settings: str, workers: int = 2) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as scratch, Postgres(*postgres_settings) as postgres, Redis() as redis:
        settings = {
            "DJANGO_SETTINGS_MODULE": "benchmarks.speed.reference.settings",
            "DATABASE_URL": postgres.url,
            "CELERY_BROKER_URL": redis.url,
            "TRACEHUB_WORKERS": str(workers),
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        with RunningHub(scratch, **settings) as hub:
            yield Bench(hub)


@contextlib.contextmanager
def sampled(processes: Callable[[], list[psutil.Process]], word: str) -> Iterator[Timed]:
    """Times the block, and keeps the highest resident memory of a process that has `word` in its command."""
    timed, over = Timed(), threading.Event()

    def sample() -> None:
        # Less often as time goes on, since each look takes the cores for some milliseconds.
        while not over.wait(min(0.25 + (time.perf_counter() - started) / 100, 2)):
            for process in processes():
                with contextlib.suppress(psutil.Error):
                    if word in process.cmdline():
                        timed.peak_mb = max(timed.peak_mb, process.memory_info().rss / 1e6)

    started = time.perf_counter()
    threading.Thread(target=sample, daemon=True).start()
    try:
        yield timed
    finally:
        timed.seconds = time.perf_counter() - started
        over.set()


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]
