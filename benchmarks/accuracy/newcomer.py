"""The newcomer protocol: each lab asks about its real runs, on a hub that holds only the other labs'."""

import csv
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from benchmarks.accuracy import newcomer_scores as scores
from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.newcomer_scores import Lab
from tests.real_data import DATA
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Task, Workflow

_NAMED, _VOUCHED, _DEFAULT = "TraceHub, tool names", "TraceHub, vouched-for labs", "TraceHub, no names"
_METRICS = ("Time", "Memory", "Task-hours")
_TARGETS = {"all real runs": (2.4, 2.0, 1.6), "rnaseq": (1.9, 1.55, 1.35)}


def run(hub: Hub) -> list[Figure]:
    """It empties the hub, which no other protocol needs by then."""
    hub.withdraw_all()
    labs = list(_labs())
    factors: dict[str, list] = defaultdict(list)
    answers: dict[str, list[Estimate]] = defaultdict(list)
    halves, bare, asked = [], [], []
    for left_out in sorted({each.lab for each in labs if each.is_real}):
        pool = [each for each in labs if each.lab != left_out]
        tests = [each for each in labs if each.lab == left_out and each.is_real]
        plans, usual = [_as_asked(each.run) for each in tests], scores.usual_task(pool)
        asked += tests
        for method in (_DEFAULT, _NAMED, _VOUCHED):
            _fill(hub, pool, f"{left_out} {method}", named=method != _DEFAULT, vouched=method == _VOUCHED)
            answers[method] += hub.estimate(plans, user="newcomer")
            if method == _VOUCHED:
                bare += hub.estimate([_as_dag_file(each.run) for each in tests], user="newcomer")
            if method == _NAMED:
                before = answers[method][-len(tests) :]
                halves += [
                    _halfway(hub, each.run, first, usual) for each, first in zip(tests, before, strict=True)
                ]
            hub.withdraw_all()
        for position, each in enumerate(tests, -len(tests)):
            predicted = {
                "The pool's usual task": np.full((len(each.run.tasks), 2), np.nan),
                "Power law by process name": scores.power_law(pool, each.run),
                **{method: scores.figures_of(answers[method][position]) for method in (_DEFAULT, _NAMED)},
            }
            for method, amounts in predicted.items():
                factors[method].append(scores.error_factors(amounts, each.run, usual))
    return [*_errors(factors, answers, asked), *_configs(answers, bare, asked), *_progress(halves)]


def _labs() -> Iterator[Lab]:
    with (DATA / "labs/runs.csv").open() as listing:
        for row in csv.DictReader(listing):
            whole = max(read(row["path"]), key=lambda each: len(each.tasks))
            size = {key: int(row[key]) for key in ("input_bytes", "samples")}
            yield Lab(
                row["lab"],
                row["pipeline"],
                row["scale"] == "real",
                replace(whole, metadata=size, derived_keys=[]),
            )


def _fill(hub: Hub, pool: list[Lab], fold: str, *, named: bool, vouched: bool) -> None:
    """New accounts for each fold, as a withdrawn run cannot be sent again."""
    for lab in sorted({each.lab for each in pool}):
        user = "-".join(f"{lab} {fold}".replace(",", "").split())
        hub.upload([each.run for each in pool if each.lab == lab], user=user, tool_names=named)
        if vouched:
            hub.vouch_for(user)
    if not vouched:
        hub.refresh()


def _as_asked(run: Workflow) -> Workflow:
    return replace(run, run_id=None, tasks=[replace(task, input_bytes=None) for task in run.tasks])


def _as_dag_file(run: Workflow) -> Workflow:
    tasks = [Task(task.id, task.parents, tool=task.tool) for task in run.tasks]
    return Workflow(engine=run.engine, status="planned", edges_known=run.edges_known, tasks=tasks)


def _halfway(hub: Hub, run: Workflow, before: Estimate, usual: np.ndarray) -> list[float]:
    """The time error of the half of the tasks that end last: before the run, and once the others have ended."""
    ends = [(task.start_offset_s or 0) + (task.runtime_s or 0) for task in run.tasks]
    rest = np.sort(np.argsort(ends, kind="stable")[len(ends) // 2 :])
    tasks = [
        replace(task, measured=None, runtime_s=None, start_offset_s=None) if index in rest else task
        for index, task in enumerate(_as_asked(run).tasks)
    ]
    [after] = hub.estimate([replace(run, run_id=None, status="running", tasks=tasks)], user="newcomer")
    scored = replace(run, tasks=[run.tasks[index] for index in rest])
    return [scores.error_factors(scores.figures_of(each)[rest], scored, usual)[0] for each in (before, after)]


def _errors(
    factors: dict[str, list], answers: dict[str, list[Estimate]], asked: list[Lab]
) -> Iterator[Figure]:
    for subset, targets in _TARGETS.items():
        chosen = [at for at, each in enumerate(asked) if subset != "rnaseq" or each.pipeline.endswith(subset)]
        protocol = f"Newcomer: error factors, {subset} ({len(chosen)})"
        for method, rows in factors.items():
            values = scores.over_runs([rows[at] for at in chosen])
            for metric, value, target in zip(_METRICS, values, targets, strict=True):
                yield Figure(protocol, method, metric, value, f"at most {target}")
            if method in answers:
                held = [
                    x
                    for at in chosen
                    for x in scores.held_by_the_interval(answers[method][at], asked[at].run)
                ]
                tasks = sum(len(asked[at].run.tasks) for at in chosen)
                yield Figure(protocol, method, "Tasks answered (%)", 100 * len(held) / tasks)
                yield Figure(
                    protocol, method, "p10-p90 holds (%)", 100 * np.mean(held or [np.nan]), "70 to 90"
                )


def _configs(answers: dict[str, list[Estimate]], bare: list[Estimate], asked: list[Lab]) -> Iterator[Figure]:
    protocol = "Newcomer: the first config"
    for method, estimates in answers.items():
        pairs = list(zip(estimates, asked, strict=True))
        rnaseq = [
            scores.first_config(answer, each.run)
            for answer, each in pairs
            if each.pipeline.endswith("rnaseq")
        ]
        wasted, before, killed, attempts = np.sum(rnaseq, axis=0)
        yield Figure(protocol, method, "rnaseq waste, of its own requests'", wasted / before, "at most 0.6")
        yield Figure(protocol, method, "Killed (%)", 100 * killed / attempts, "at most 2")
        lost = sum(scores.lost_processes(answer, each.run) for answer, each in pairs)
        yield Figure(protocol, method, "Processes that fail every attempt", lost, "0")
    lost = sum(scores.lost_processes(answer, each.run) for answer, each in zip(bare, asked, strict=True))
    yield Figure(protocol, f"{_VOUCHED}, bare DAG", "Processes that fail every attempt", lost, "0")


def _progress(halves: list[list[float]]) -> Iterator[Figure]:
    for method, value in zip(
        ("Before the run", "With half the tasks finished"), scores.over_runs(halves), strict=True
    ):
        yield Figure("Newcomer: the tasks that end last", method, "Time error factor", value, "a tenth lower")
