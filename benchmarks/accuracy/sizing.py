"""Sizing: upload a pipeline's first run, and size its second."""

import csv
import gzip
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.accuracy import sizing_baselines as baselines
from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.sizing_baselines import Instances
from tests.real_data import DATA
from tracehub.workflow.estimate import TaskEstimate
from tracehub.workflow.types import Task, Workflow

_REFERENCE = "Highest peak, up to a whole GiB"
_BASELINES = {
    _REFERENCE: baselines.whole_gib,
    "Linear plus one deviation": baselines.linear_plus_deviation,
    "Fixed, least expected cost": baselines.least_expected_cost,
    "Upper envelope in input size": baselines.upper_envelope,
}
_SINGLE, _PER_INSTANCE = "TraceHub, one request a task", "TraceHub, per instance"
# A tag names its sample, alone or by the sequencing run's accession within a longer name.
_ACCESSION = re.compile(r"[DES]RR\d+")

Pair = tuple[Workflow, Workflow]


def run(hub: Hub) -> list[Figure]:
    folders = sorted(path for path in (DATA / "sizing").iterdir() if path.is_dir())
    reruns = {folder.name: [(read(folder / "1")[0], read(folder / "2")[0])] for folder in folders}
    splits = {folder.name: _split_by_sample(folder) for folder in folders}
    return [*_figures(hub, "rerun", reruns), *_figures(hub, "new inputs", splits)]


def _figures(hub: Hub, case: str, pipelines: dict[str, list[Pair]]) -> Iterator[Figure]:
    protocol = f"Sizing, {case}"
    ratios = defaultdict(list)
    for pipeline, pairs in pipelines.items():
        totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        count = cut_off = 0
        for number, (first, second) in enumerate(pairs):
            user = f"sizing-{case.replace(' ', '-')}-{pipeline}-{number}"
            hub.upload([first], user=user, private=True)
            [estimate] = hub.estimate([second], user=user)
            past = {task.id: Instances.of(task) for task in first.tasks if task.measured}
            for task, answer in zip(second.tasks, estimate.tasks, strict=True):
                if task.measured:
                    actual = Instances.of(task)
                    for method, requests in _requests(task, answer, past.get(task.id), actual):
                        totals[method] += actual.outcome(requests)
                    count += len(actual.peaks)
                    cut_off += int((actual.seconds > (answer.runtime_s.recommended or np.inf)).sum())
        for method, (wasted, killed) in totals.items():
            ratios[method].append(wasted / totals[_REFERENCE][0])
            yield Figure(protocol, method, f"{pipeline} GiB-h", wasted)
            yield Figure(protocol, method, f"{pipeline} killed %", 100 * killed / count, "at most 1")
        yield Figure(
            f"{protocol}: time limits",
            "TraceHub",
            f"{pipeline} cut off %",
            100 * cut_off / count,
            "at most 1",
        )
    for method, its_ratios in ratios.items():
        yield Figure(protocol, method, "Waste ratio", geometric_mean(its_ratios), "at most 0.5")


def _requests(
    task: Task, answer: TaskEstimate, past: Instances | None, actual: Instances
) -> Iterator[tuple[str, np.ndarray | float]]:
    asked = (task.requested and task.requested.memory) or 0
    yield "What the users asked for", asked
    for method, rule in _BASELINES.items():
        yield method, rule(past, actual) if past and past.peaks.size else asked
    single, each = answer.memory.recommended or 0, answer.memory.recommended_per_instance
    yield _SINGLE, single
    yield _PER_INSTANCE, np.array(each)[actual.numbers] if each else single


def _split_by_sample(folder: Path) -> list[Pair]:
    """Every other sample's tasks from the first run, and the rest's from the second; then the reverse."""
    runs = [_rows(folder / number) for number in "12"]
    samples = sorted({sample for rows in runs for sample, _ in rows if sample})
    even, odd = set(samples[::2]), set(samples[1::2])
    return [
        (_part(folder / "1", runs[0], seen), _part(folder / "2", runs[1], new))
        for seen, new in ((even, odd), (odd, even))
    ]


def _rows(folder: Path) -> list[tuple[str | None, dict[str, str]]]:
    """Each row with its sample; a task that serves the whole run has none, and is in both halves."""
    with gzip.open(folder / "trace.csv.gz", "rt", newline="") as file:
        rows = list(csv.DictReader(file))
    counts = Counter(row["process"] for row in rows)
    return [(_sample(row["tag"]) if counts[row["process"]] > 1 else None, row) for row in rows]


def _sample(tag: str) -> str | None:
    accession = _ACCESSION.search(tag)
    return accession[0] if accession else None if tag == "-" else tag


def _part(folder: Path, rows: list[tuple[str | None, dict[str, str]]], samples: set[str]) -> Workflow:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(folder / "dag.html", scratch)
        with Path(scratch, "trace.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0][1]))
            writer.writeheader()
            writer.writerows(row for sample, row in rows if sample is None or sample in samples)
        return read(scratch)[0]
