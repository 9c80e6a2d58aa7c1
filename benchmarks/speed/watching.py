"""One update of `watch` on a long run, from the appended lines to the hub's answer, beside reading the file anew.

The runs are synthetic. An earlier one of the same size is stored.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from tests.formats import inputs
from tests.formats.engine_files import START_MS, nextflow_row, nextflow_trace, snakemake_job, snakemake_log
from tests.running_hub import RunningHub
from tracehub import formats
from tracehub.client import Client, Watcher

_TASKS, _UPDATES = 40, 9
_LATER_TASKS = 8  # that have yet to begin once the file has its size


def run(rows: int = 100_000) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as name, RunningHub(Path(name, "hub")) as hub:
        server = psutil.Process(hub.process.pid)
        with Client(hub.url, hub.create_user().token) as client:
            for engine, write in (("Nextflow", _nextflow), ("Snakemake", _snakemake), ("Spark", _spark)):
                (folder := Path(name, engine)).mkdir()
                (folder / "earlier").write_text("".join(write(1, rows // _TASKS)))
                client.upload(folder / "earlier", private=True, wait=True)
                figures = _updates(client, server, folder / "running", write(2, rows // _TASKS), rows)
                yield {"name": f"`watch`, an update after {rows:,} instances of {engine}", **figures}


def _updates(client: Client, server: psutil.Process, path: Path, pieces: list[str], rows: int) -> dict:
    def timed(work: Callable[[], object]) -> tuple[float, float]:
        """The clock, and the CPU time of the client and the hub's web processes."""
        web = [each for each in server.children(recursive=True) if "gunicorn" in " ".join(each.cmdline())]
        before, clock, own = (
            sum(sum(each.cpu_times()[:2]) for each in web),
            time.perf_counter(),
            time.process_time(),
        )
        assert work()
        clock, own = time.perf_counter() - clock, time.process_time() - own
        return clock, own + sum(sum(each.cpu_times()[:2]) for each in web) - before

    path.write_text("".join(pieces[: rows + 1]))
    watcher, updates = Watcher(client, path), []
    _, first = timed(watcher.poll)
    for piece in pieces[rows + 1 :][:_UPDATES]:
        with path.open("a") as file:
            file.write(piece)
        updates.append(
            timed(lambda: (update := watcher.poll()) and update.estimate and update.estimate.remaining_s)
        )
    clocks, cpus = zip(*updates, strict=True)
    _, anew = timed(lambda: list(formats.read_paths([path])))
    cpu = statistics.median(cpus)
    return {
        "clock_s": statistics.median(clocks),
        "cpu_s": cpu,
        "slowest_cpu_s": max(cpus),
        "first_look_cpu_s": first,
        "times_less_than_reading_anew": anew / cpu,
    }


def _instances(each: int) -> Iterator[tuple[int, int, int]]:
    """A number from 1, the task and the sample."""
    return ((at + 1, *divmod(at, each)) for at in range((_TASKS + _LATER_TASKS) * each))


def _nextflow(run: int, each: int) -> list[str]:
    """The opening, a piece for each instance, and the ending. So for the other engines."""
    start, count = START_MS + run * 10**9, (_TASKS + _LATER_TASKS) * each
    names = [(number, f"P:STEP_{task} (s{sample})") for number, task, sample in _instances(each)]
    rows = [
        nextflow_row(
            number, name, hash=f"{run:02x}/{number:06x}", submit=start + 100 * number, cpus=2, memory=2**32
        )
        for number, name in [*names, (count + 1, "P:MULTIQC")]
    ]
    rows[-1]["submit"] += 10_000
    return nextflow_trace(rows).splitlines(keepends=True)


def _snakemake(run: int, each: int) -> list[str]:
    counts = {f"step_{task}": each for task in range(_TASKS + _LATER_TASKS)}
    jobs = [
        snakemake_job(number - 1, f"step_{task}", number // 40, number // 40 + 2, **files)
        for number, task, sample in _instances(each)
        for files in [{"input": f"{task - 1}/{sample}", "output": f"{task}/{sample}"}]
    ]
    opening = snakemake_log(counts, ending="", opening=f"Workflow ID: {run:036x}\nProvided cores: 80\n")
    return [opening, *jobs, "Complete log: somewhere\n"]


def _spark(run: int, each: int) -> list[str]:
    stages = [
        inputs.stage(task, [task - 1] * bool(task), tasks=each) for task in range(_TASKS + _LATER_TASKS)
    ]
    events = inputs.spark_application(
        inputs.spark_job(0, stages, [event for stage in stages for event in inputs.stage_run(stage)])
    )
    events[1]["App ID"] = f"app-{run}"
    pieces = [""]
    for event in events:
        if event["Event"].endswith("TaskEnd"):
            pieces.append("")
        pieces[-1] += inputs.json_lines([event])
    return pieces
