"""A hub of published traces. Their tasks have measurements, so the DAG-Transformer and sizing take part."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchmarks.speed.bench import production_bench
from benchmarks.speed.latency import at_rest, documents
from tests.real_data import DATA
from tracehub.formats import read_paths
from tracehub.workflow.dag import build_dag
from tracehub.workflow.types import Task, Workflow

_HISTORIES = ("alibaba-week/history", "alibaba-hour/history.jsonl.gz", "wfformat")
_PIPELINE = "sizing/mag"


def run() -> Iterator[dict]:
    if not DATA.exists():
        yield {"name": "Skipped", "cause": f"no published traces at {DATA}: set TRACEHUB_TEST_DATA"}
        return
    test, (first, second) = DATA / "alibaba-week/test", sorted((DATA / _PIPELINE).iterdir())
    jobs = _workflows(test)
    with production_bench() as bench:
        bench.tracehub("upload", *(DATA / history for history in _HISTORIES), "--wait")
        bench.wait_until_idle()
        yield bench.refresh("the published histories")
        yield at_rest(
            "real jobs of 10 to 20 tasks", bench, documents(j for j in jobs if 10 <= len(j.tasks) <= 20)
        )
        yield bench.estimate_all("real jobs", test, len(jobs))
        bench.tracehub("upload", first, "--wait")
        yield at_rest("before each task of a real pipeline", bench, documents(_steps(*_workflows(second))))


def _workflows(path: Path) -> list[Workflow]:
    return [item for item in read_paths([path]) if isinstance(item, Workflow)]


def _steps(run: Workflow) -> Iterator[Workflow]:
    """The run as a scheduler sees it before each task. A finished task gives its span alone."""
    order = [run.tasks[position] for position in build_dag(run.tasks).order]
    waiting = [Task(task.id, task.parents, task.instances, requested=task.requested) for task in order]
    finished = [replace(plan, runtime_s=task.runtime_s) for plan, task in zip(waiting, order, strict=True)]
    for done in range(len(order)):
        yield replace(run, status="running", tasks=finished[:done] + waiting[done:])
