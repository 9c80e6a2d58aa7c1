"""Refreshes and answers as a hub grows to the size of the Trace-EC paper's data, on synthetic jobs."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial

from benchmarks.speed.bench import Bench, production_bench
from benchmarks.speed.latency import at_rest, documents, under_load
from tracehub.demo.simulator import simulate
from tracehub.workflow.fingerprints import plan_fingerprint
from tracehub.workflow.types import Workflow

PAPER_JOBS = 232_809
_BATCH_PLANS = 20_000


def run(jobs: int = PAPER_JOBS) -> Iterator[dict]:
    history = simulate(jobs + jobs // 100, seed=1, shape="alibaba", min_tasks=10)
    others = _of_15_tasks(simulate(45_000, seed=2, shape="alibaba", min_tasks=10))
    unseen = documents({plan_fingerprint(job): job for job in others}.values())
    tenth = list(itertools.islice(history, jobs // 10))
    with production_bench() as bench:
        bench.tracehub("upload", bench.write_jobs("tenth", tenth), "--wait")
        bench.wait_until_idle()
        yield bench.refresh(f"{len(tenth):,} jobs")
        yield at_rest(f"unseen, {len(tenth):,} traces", bench, unseen)

        rest = bench.write_jobs("rest", itertools.islice(history, jobs - len(tenth)))
        yield under_load("an upload", bench, unseen, partial(bench.tracehub, "upload", rest, "--wait"))
        refreshes = []
        yield under_load(
            "a refresh", bench, unseen, lambda: refreshes.append(bench.refresh(f"{jobs:,} jobs"))
        )
        yield refreshes[0]
        yield at_rest(f"unseen, {jobs:,} traces", bench, unseen)
        yield at_rest(f"stored plans, {jobs:,} traces", bench, documents(_of_15_tasks(tenth)))
        yield _distinct_plans(bench)

        for name, least_tasks in (("like the real sample", 1), ("of 10 tasks or more", 10)):
            plans = simulate(_BATCH_PLANS, seed=3, shape="alibaba", min_tasks=least_tasks)
            yield bench.estimate_all(f"plans {name}", bench.write_jobs(name, plans), _BATCH_PLANS)
        bench.tracehub("upload", bench.write_jobs("more", history), "--wait")
        bench.wait_until_idle()
        yield bench.refresh("after 1% more")


def _of_15_tasks(jobs: Iterable[Workflow]) -> list[Workflow]:
    return [job for job in jobs if len(job.tasks) == 15]


def _distinct_plans(bench: Bench) -> dict:
    with bench.database() as database:
        [(traces, plans)] = database.execute("SELECT count(*), count(DISTINCT fingerprint) FROM traces_trace")
    return {"name": "The stored jobs", "traces": traces, "distinct_plans": plans}
