"""One worker against two, on a backlog. The second has a data folder of its own, and shares only the keys."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import msgspec
import psutil

from benchmarks.speed.bench import Bench, production_bench
from tracehub.demo.simulator import simulate
from tracehub.server.processes import worker

_JOBS = 30_000
_PLANS = 12_000
_PLANS_A_BATCH = 1_000


def run() -> Iterator[dict]:
    with production_bench(workers=1) as bench:

        def upload(seed: int) -> None:
            bench.tracehub("upload", bench.write_jobs(str(seed), simulate(_JOBS, seed, shape="alibaba")))

        def submit_batches(seed: int) -> None:
            plans, caller = list(simulate(_PLANS, 10 + seed, shape="alibaba")), bench.connect()
            for start in range(0, len(plans), _PLANS_A_BATCH):
                caller.hub(
                    "/api/v1/estimate-batches/",
                    msgspec.json.encode({"plans": plans[start : start + _PLANS_A_BATCH]}),
                )

        yield _compare(bench, "ingest", "traces_upload", upload)
        bench.tracehub("refresh", "--wait")
        yield _compare(bench, "estimate", "estimates_estimatebatch", submit_batches)


def _compare(bench: Bench, queue: str, table: str, fill: Callable[[int], None]) -> dict:
    [first] = [each for each in psutil.Process(bench.hub.process.pid).children() if queue in each.cmdline()]
    seconds = {}
    with _second_worker(bench, queue) as second:
        # The first round warms both up.
        for seed, working in enumerate([[first, second], [first], [first, second]]):
            bench.wait_until_idle()
            first.suspend()
            second.suspend()
            fill(seed)
            started = time.perf_counter()
            for process in working:
                process.resume()
            bench.wait_until_empty(f"{table} WHERE status <> 'done'")
            seconds[len(working)] = time.perf_counter() - started
            second.resume()
    return {
        "name": f"Workers on the {queue} queue",
        "one_s": seconds[1],
        "two_s": seconds[2],
        "gain": seconds[1] / seconds[2],
    }


@contextlib.contextmanager
def _second_worker(bench: Bench, queue: str) -> Iterator[psutil.Process]:
    apart = {
        "TRACEHUB_DATA_DIR": str(bench.hub.folder / "elsewhere"),
        "TRACEHUB_KEYS_FILE": str(bench.hub.data_dir / "keys.json"),
    }
    command = [sys.executable, "-m", *worker(queue)]
    with psutil.Popen(command, env=bench.hub.environment | apart, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()
