"""The time remaining: a run's trace is written again row by row, with an earlier run stored, and `watch` follows it."""

import csv
import gzip
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.replay import replayed
from tests.real_data import DATA
from tracehub.formats.following.nextflow import NextflowFollower
from tracehub.workflow.metadata import as_derived
from tracehub.workflow.types import Measured, Workflow

SHARES = (0.25, 0.5, 0.75)
PIPELINES = ("mag", "rangeland", "rnaseq")
_WORST, _HOLDS = "Worst error (% of the run)", "p10-p90 holds (%)"
_users = (f"watching-{number}" for number in count())

Rows = list[dict[str, str]]


class Case(NamedTuple):
    error: float  # as a share of the run
    holds: bool
    width: float
    plain_error: float  # of the earlier run's time less the time so far


def run(hub: Hub) -> list[Figure]:
    protocol, cases = "Time remaining: second runs of sizing, with the first stored", {}
    for name in PIPELINES:
        (first,) = read(f"sizing/{name}/1")
        cases[name] = list(_followed(hub, first, _rows(DATA / "sizing" / name / "2")))
    cases["All"] = [case for each in cases.values() for case in each]
    figures = [
        figure for name, each in cases.items() for figure in _scores(protocol, name, each, has_target=True)
    ]
    return figures + synthetic(hub)


def synthetic(hub: Hub) -> list[Figure]:
    """The first runs on a simulated cluster of 8 machines, and again under a change. The method was tuned here."""
    changes = {
        "Each task 15% off at random": (8, 1.0, 1.0),
        "Half the machines": (4, 1.0, 1.0),
        "Machines 40% slower": (8, 1.4, 1.0),
        "Half the samples": (8, 1.0, 0.5),
    }
    cases: dict[str, list[Case]] = {name: [] for name in changes}
    for seed, pipeline in enumerate(PIPELINES):
        (first,) = read(f"sizing/{pipeline}/1")
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder, "trace.txt"), _simulated(first, 8, 1, 1, Random(seed)))
            Path(folder, "dag.html").write_bytes((DATA / "sizing" / pipeline / "1" / "dag.html").read_bytes())
            (stored,) = read(folder)
        for name, change in changes.items():
            cases[name] += _followed(hub, stored, _simulated(first, *change, Random(f"{seed} {name}")))
    protocol = "Time remaining: synthetic replays of the first runs"
    return [figure for name, each in cases.items() for figure in _scores(protocol, name, each)]


def _scores(protocol: str, method: str, cases: Sequence[Case], has_target: bool = False) -> list[Figure]:
    errors, holds, widths, plain = 100 * np.abs(np.array(cases, dtype=float)).T
    metrics = {
        "Mean error (% of the run)": errors.mean(),
        _WORST: errors.max(),
        _HOLDS: holds.mean(),
        "Its width (% of the run)": widths.mean(),
        "Mean error of the earlier run less the time so far": plain.mean(),
    }
    targets = {_WORST: "at most 8", _HOLDS: "at least 70"} if has_target else {}
    return [Figure(protocol, method, name, value, targets.get(name, "")) for name, value in metrics.items()]


def _followed(hub: Hub, earlier: Workflow, rows: Rows) -> Iterator[Case]:
    """Only the trace is given: Nextflow writes its DAG file at the end."""
    user = next(_users)
    hub.upload([earlier], user=user, private=True)
    start, end = min(int(row["submit"]) for row in rows), max(int(row["complete"]) for row in rows)
    took = (end - start) / 1000
    with tempfile.TemporaryDirectory() as folder:
        follower = NextflowFollower(Path(folder, "trace.txt"))
        for share in SHARES:
            _write(
                follower.path, (row for row in rows if int(row["complete"]) <= start + share * (end - start))
            )
            follower.read()
            so_far = follower.summary()
            assert so_far is not None
            so_far.elapsed_s = share * took
            left, truth = hub.estimate([as_derived(so_far)], user=user)[0].remaining_s, (1 - share) * took
            assert left is not None
            plain = max((earlier.runtime_s or 0) - share * took, 0)
            holds = left.p10 <= truth <= left.p90
            yield Case((left.p50 - truth) / took, holds, (left.p90 - left.p10) / took, (plain - truth) / took)


def _rows(folder: Path) -> Rows:
    with gzip.open(folder / "trace.csv.gz", "rt") as file:
        return [row for row in csv.DictReader(file) if row["complete"].isdigit()]


def _write(path: Path, rows: Iterable[dict[str, str]]) -> None:
    in_order = sorted(rows, key=lambda row: int(row["complete"]))
    lines = [in_order[0].keys(), *(row.values() for row in in_order)]
    path.write_text("".join("\t".join(line) + "\n" for line in lines))


def _simulated(run: Workflow, machines: int, slowness: float, samples: float, random: Random) -> Rows:
    tasks = []
    for task in run.tasks:
        assert task.measured is not None
        pace, seconds = slowness * random.lognormvariate(0, 0.15), task.measured.runtime_s or []
        kept = (
            seconds[: round(samples * len(seconds))] if len(seconds) >= run.metadata["samples"] else seconds
        )  # type: ignore[operator]
        times: list[float | None] = [(each or 0) * pace * random.lognormvariate(0, 0.1) for each in kept]
        tasks.append(replace(task, instances=len(kept), measured=Measured(runtime_s=times)))
    instances = [
        (start or 0, seconds or 0, number, task)
        for task in replayed(replace(run, tasks=tasks), machines).tasks
        if (measured := task.measured)
        for number, (start, seconds) in enumerate(
            zip(measured.start_offset_s or (), measured.runtime_s or (), strict=True)
        )
    ]
    rows = []
    for task_id, (start, seconds, number, task) in enumerate(sorted(instances, key=lambda each: each[0]), 1):
        assert task.requested is not None
        begun = 1_700_000_000_000 + round(1000 * start)
        row = {
            "task_id": task_id,
            "hash": f"{random.getrandbits(8):02x}/{random.getrandbits(24):06x}",
            "name": f"{task.id} (s{number})" if task.instances > 1 else task.id,
            "status": "COMPLETED",
            "cpus": round(task.requested.cpu_cores or 1),
            "memory": round(task.requested.memory or 0),
            "submit": begun,
            "complete": begun + round(1000 * seconds),
            "realtime": round(1000 * seconds),
        }
        rows.append({field: str(value) for field, value in row.items()})
    return rows
