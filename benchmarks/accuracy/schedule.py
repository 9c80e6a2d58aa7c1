"""The schedule: on whole runs before calibration, and from one run to the same work on another cluster."""

import csv
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.replay import as_bare_trace, replayed
from examples.running import is_installed
from tests.engines.sleeping import runs_by_cores
from tests.real_data import DATA
from tracehub.estimates.methods.capacity import demands_of, held_at_once, inferred_parents
from tracehub.estimates.methods.cluster import stated_capacity
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.schedule import UNLIMITED, Load, Provision, Resources, Schedule
from tracehub.workflow.dag import build_dag
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Workflow

_ERROR, _TARGET = "Median relative error (%)", "at most 15"
_users = (f"schedule-{number}" for number in count())


def run(hub: Hub) -> list[Figure]:
    figures = []
    uncalibrated = defaultdict(list)
    for source, workflow, capacity in _whole_runs():
        uncalibrated[source].append(_scheduled(workflow, capacity) / (workflow.runtime_s or 0))
    uncalibrated["All"] = [ratio for ratios in uncalibrated.values() for ratio in ratios]
    for source, ratios in uncalibrated.items():
        figures += _scores(
            "Schedule: whole runs from their own instances' times, uncalibrated", source, ratios
        )
    for source, key, families in _on_other_clusters():
        ratios = [ratio for family in families for ratio in _from_one_run(hub, family, key)]
        figures += _scores("Schedule: from one run to another cluster", source, ratios)
    return figures


def _scores(protocol: str, source: str, ratios: Sequence[float]) -> list[Figure]:
    errors = 100 * np.abs(np.array(ratios) - 1)
    metrics = {
        "Cases": len(errors),
        _ERROR: np.median(errors),
        "Within 15% (%)": 100 * np.mean(errors <= 15),
        "Worst (%)": errors.max(),
    }
    return [
        Figure(protocol, source, name, value, _TARGET * (name == _ERROR)) for name, value in metrics.items()
    ]


def _whole_runs() -> Iterator[tuple[str, Workflow, Resources | None]]:
    """No capacity is taken from a runtime. It is what a run held at once or, with no starts, its machines' cores."""
    with (DATA / "labs" / "runs.csv").open() as table:
        paths = {row["path"] for row in csv.DictReader(table)}
    paths |= {str(path.relative_to(DATA)) for path in (DATA / "sizing").glob("*/[12]")}
    for path in sorted(paths):
        workflow = max(read(path), key=lambda each: len(each.tasks))
        if workflow.full_runtime_s:
            source = "labs, test input" if Graph(workflow).is_test else "labs and sizing, real input"
            yield source, workflow, held_at_once(workflow, demands_of(workflow))
    for file in sorted((DATA / "wfformat").glob("*/*")):
        (workflow,) = read(file)
        yield f"wfformat, {workflow.engine}", workflow, stated_capacity(workflow.metadata)


def _scheduled(workflow: Workflow, capacity: Resources | None) -> float:
    tasks, loads = workflow.tasks, []
    if not workflow.edges_known:
        parents = {index: [tasks[parent].id] for index, parent in inferred_parents(workflow).items()}
        tasks = [replace(task, parents=parents.get(index, [])) for index, task in enumerate(tasks)]
    for task, role in zip(tasks, Graph(workflow).roles, strict=True):
        seconds = [each for each in (task.measured and task.measured.runtime_s) or () if each is not None]
        loads.append(Load(len(seconds), np.sort(seconds)[::-1], role == "sample"))
    return Schedule(build_dag(tasks), loads).runtime(Provision(capacity or UNLIMITED, demands_of(workflow)))


def _on_other_clusters() -> Iterator[tuple[str, str, Iterable[list[Workflow]]]]:
    """Each family has runs of the same work."""
    repeats: dict[str, list[Workflow]] = defaultdict(list)
    for file in sorted((DATA / "wfformat").glob("*/*")):
        repeats[re.sub(r"-\d+\.json.*", "", file.name)] += read(file)
    yield "wfformat, repeats on another number of machines", "machine_count", repeats.values()
    runs = read(*sorted((DATA / "sizing").glob("*/2")))
    replays = [[replayed(each, machines) for machines in (2, 4, 8)] for each in runs]
    yield "sizing, synthetic replays on 2, 4 and 8 machines", "machine_count", replays
    bare = [list(map(as_bare_trace, family)) for family in replays]
    yield "The same, with no requests or edges in the trace", "machine_count", bare
    if is_installed("snakemake"):
        with tempfile.TemporaryDirectory() as folder:
            sleepers = runs_by_cores(Path(folder), seconds=5, samples=20)
        yield "Snakemake, sleeping jobs at 1, 4 and 16 cores", "cluster_cores", [list(sleepers.values())]


def _from_one_run(hub: Hub, family: list[Workflow], key: str) -> Iterator[float]:
    """The run is a new account's only one, and serves as the plan with `key` changed."""
    for seen in family:
        if others := [each for each in family if each.metadata[key] != seen.metadata[key]]:
            user = next(_users)
            hub.upload([seen], user=user, private=True)
            plans = [with_typed(as_plan(seen), {key: other.metadata[key]}) for other in others]
            for answer, other in zip(hub.estimate(plans, user=user), others, strict=True):
                yield (answer.runtime_s.p50 if answer.runtime_s else 0) / (other.runtime_s or 0)
